// Each run restores FOLDER, adds the next square to it, and saves it. Build it with `go build`.
package main

// #cgo LDFLAGS: -lckpt
// #include <ckpt/job.h>
import "C"

import (
	"fmt"
	"os"
	"strconv"
)

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// check exits if the call failed. Otherwise it frees the result, and gives the step in its metadata.
func check(status C.int, result **C.struct_ckpt_result) int {
	defer C.ckpt_result_free(*result)
	message := C.GoString(C.ckpt_result_message(*result))
	if status != 0 {
		must(fmt.Errorf("%s: %s", C.GoString(C.ckpt_result_status(*result)), message))
	} else if message != "" {
		fmt.Fprintln(os.Stderr, "warning:", message)
	}
	step, _ := strconv.Atoi(C.GoString(C.ckpt_result_meta(*result, stepName))) // 0 if there is none.
	return step
}

// C.CString allocates. These few live until the exit; a long-running host must C.free its own.
var stepName = C.CString("step")

func main() {
	if len(os.Args) != 3 {
		must(fmt.Errorf("usage: %s JOB-URL FOLDER", os.Args[0]))
	}
	url, folder := C.CString(os.Args[1]), C.CString(os.Args[2])
	var job *C.struct_ckpt_job
	var result *C.struct_ckpt_result
	check(C.ckpt_job_open(url, nil, 0, nil, nil, &job, &result), &result)
	defer C.ckpt_job_close(job)
	check(C.ckpt_job_acquire(job, &result), &result)
	step := check(C.ckpt_job_restore(job, folder, nil, nil, 0, &result), &result) + 1

	must(os.MkdirAll(os.Args[2], 0o777))
	must(os.WriteFile(fmt.Sprint(os.Args[2], "/step-", step), []byte(fmt.Sprintln(step*step)), 0o666))

	const keep = 2
	meta := []*C.char{stepName, C.CString(strconv.Itoa(step)), nil}
	fmt.Println("saved step", check(C.ckpt_job_save(job, folder, &meta[0], keep, 0, &result), &result))
}

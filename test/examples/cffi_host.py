"""Save a blob and restore it, through cffi and job.h as it is: cffi_host.py HEADER LIBRARY URL"""

import sys
from pathlib import Path

import cffi

header, library, url = sys.argv[1:]
ffi = cffi.FFI()
ffi.cdef(Path(header).read_text())
ckpt = ffi.dlopen(library)


def call(function, *arguments):
    output = ffi.new("struct ckpt_result **")
    status = function(*arguments, output)
    result = ffi.gc(output[0], ckpt.ckpt_result_free)
    if status != 0:
        sys.exit(ffi.string(ckpt.ckpt_result_message(result)).decode())
    return result


opened = ffi.new("struct ckpt_job **")
call(ckpt.ckpt_job_open, url.encode(), ffi.NULL, 0, ffi.NULL, ffi.NULL, opened)
job = opened[0]
meta = [ffi.new("char[]", b"step"), ffi.new("char[]", b"7"), ffi.NULL]
call(ckpt.ckpt_job_save_blob, job, b"a\0b", 3, meta, 1, ckpt.CKPT_JOB_COMPRESS)

restored = call(ckpt.ckpt_job_restore_blob, job, ffi.NULL)
size = ffi.new("unsigned long long *")
data = ckpt.ckpt_result_blob(restored, size)
print(ffi.buffer(data, size[0])[:], ffi.string(ckpt.ckpt_result_meta(restored, b"step")))
ckpt.ckpt_job_close(job)

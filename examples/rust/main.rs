//! Each run restores a blob, adds the next square to it, and saves it. To build it:
//!
//!     bindgen /usr/local/include/ckpt/job.h -o job.rs
//!     OUT_DIR=$PWD rustc --edition 2021 main.rs -l ckpt
use std::ffi::{CStr, CString};
use std::os::raw::{c_char, c_int};
use std::ptr::{null, null_mut};

#[allow(dead_code, non_camel_case_types)]
mod sys {
    include!(concat!(env!("OUT_DIR"), "/job.rs"));
}
use sys::*;

const STEP: *const c_char = b"step\0".as_ptr().cast();
const KEEP: u32 = 2;

/// Makes one call, and exits if it fails. Gives the step in the result's metadata, and its blob.
unsafe fn check(call: impl FnOnce(*mut *mut ckpt_result) -> c_int) -> (u64, Vec<u8>) {
    let text = |chars: *const c_char| CStr::from_ptr(chars).to_string_lossy().into_owned();
    let (mut result, mut size) = (null_mut(), 0);
    let failed = call(&mut result) != 0;
    let message = text(ckpt_result_message(result));
    if failed {
        eprintln!("{}: {message}", text(ckpt_result_status(result)));
        std::process::exit(1);
    } else if !message.is_empty() {
        eprintln!("warning: {message}");
    }
    let step = ckpt_result_meta(result, STEP);
    let step = (!step.is_null()).then(|| text(step).parse().expect("a step"));
    let data = ckpt_result_blob(result, &mut size).cast::<u8>();
    let blob = (size > 0).then(|| std::slice::from_raw_parts(data, size as usize).to_vec());
    ckpt_result_free(result);
    (step.unwrap_or(0), blob.unwrap_or_default())
}

fn main() {
    let url = CString::new(std::env::args().nth(1).expect("give a job's URL")).unwrap();
    let mut job = null_mut();
    unsafe {
        check(|out| ckpt_job_open(url.as_ptr(), null(), 0, None, null_mut(), &mut job, out));
        check(|out| ckpt_job_acquire(job, out));
        let (last, mut state) = check(|out| ckpt_job_restore_blob(job, null(), out));

        let step = last + 1;
        state.extend(format!("{}\n", step * step).bytes());

        let digits = CString::new(step.to_string()).unwrap();
        let meta = [STEP, digits.as_ptr(), null()];
        let (data, size) = (state.as_ptr().cast(), state.len() as u64);
        check(|out| ckpt_job_save_blob(job, data, size, meta.as_ptr(), KEEP, 0, out));
        println!("saved step {step}");
        ckpt_job_close(job);
    }
}

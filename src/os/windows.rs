//! Detaches a child process from ours, or ties its life to ours. On Unix, process groups do both.
#![expect(unsafe_code, reason = "the standard library has neither job objects nor a handle's flags")]

use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::ptr;

const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
const CREATE_NO_WINDOW: u32 = 0x0800_0000;
const HANDLE_FLAG_INHERIT: u32 = 1;
const JOB_OBJECT_EXTENDED_LIMIT_INFORMATION: i32 = 9;
const JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE: u32 = 0x2000;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn SetHandleInformation(handle: RawHandle, mask: u32, flags: u32) -> i32;
    fn CreateJobObjectW(attributes: *const c_void, name: *const u16) -> HandleOrNull;
    fn SetInformationJobObject(job: RawHandle, class: i32, information: *const ExtendedLimits, length: u32) -> i32;
    fn AssignProcessToJobObject(job: RawHandle, process: RawHandle) -> i32;
}

/// `JOBOBJECT_EXTENDED_LIMIT_INFORMATION`. We set only its flags.
#[repr(C)]
#[derive(Default)]
struct ExtendedLimits {
    time_limits: [i64; 2],
    flags: u32,
    working_set_limits: [usize; 2],
    process_limit: u32,
    affinity: usize,
    priorities: [u32; 2],
    io_counters: [u64; 6],
    memory_limits: [usize; 4],
}

/// Lets `command` outlive us without our console, and without our pipes, whose reader would wait for it to end.
pub fn detach(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
    // A child gets every inheritable handle, used or not. `Stdio::inherit` still works, since it makes a copy.
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: The call touches no memory of ours. It only fails for a stream that we were not given.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// Processes that end, with all that they have started, when this is dropped or we die.
pub struct Job(OwnedHandle);

impl Job {
    pub fn new() -> io::Result<Self> {
        // SAFETY: Both arguments may be null.
        let created = unsafe { CreateJobObjectW(ptr::null(), ptr::null()) };
        let job = OwnedHandle::try_from(created).map_err(|_| io::Error::last_os_error())?;
        let limits = ExtendedLimits { flags: JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, ..ExtendedLimits::default() };
        let (class, length) = (JOB_OBJECT_EXTENDED_LIMIT_INFORMATION, size_of_val(&limits) as u32);
        // SAFETY: The handle is open, and `limits` has the layout and the length that the class stands for.
        check(unsafe { SetInformationJobObject(job.as_raw_handle(), class, &limits, length) })?;
        Ok(Self(job))
    }

    pub fn add(&self, process: &Child) -> io::Result<()> {
        // SAFETY: Both handles are open.
        check(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), process.as_raw_handle()) })
    }
}

fn check(outcome: i32) -> io::Result<()> {
    if outcome == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

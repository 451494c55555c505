// This function has no linkage name, and lies in the crate's namespace, which is no part of its name.
#![no_std]

#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

#[no_mangle]
pub extern "C" fn distil(n: u64) -> u64 {
    n ^ 0x1234 // distil
}

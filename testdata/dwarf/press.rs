#![no_std]

#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

struct Press<T>(T);

impl<T: Copy + Into<u64>> Press<T> {
    #[inline(never)]
    fn squeeze(&self, apples: &[T]) -> u64 {
        apples.iter().fold(self.0.into(), |juice, &apple| juice.rotate_left(3) ^ apple.into())
    }
}

#[no_mangle]
pub unsafe extern "C" fn juice(apples: *const u16, count: usize) -> u64 {
    Press(count as u16).squeeze(core::slice::from_raw_parts(apples, count)).wrapping_add(1)
}

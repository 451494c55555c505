// Each part makes rustc write another production of the v0 mangling.
#![crate_type = "lib"]
#![no_std]

use core::hint::black_box;

pub struct Price(pub u32);
pub struct Shelf<T, const N: usize>(pub [T; N]);

impl<T, const N: usize> Shelf<T, N> {
    pub fn size(&self) -> usize {
        static CALLS: u8 = 0;
        black_box(&CALLS);
        N
    }
}

pub trait Weigh {
    fn grams(&self) -> u32 { 1 }
    fn tare(&self) -> u32;
}

impl Weigh for Price {
    fn tare(&self) -> u32 { self.0 }
}

fn of<T: ?Sized>() {}
fn constants<const B: bool, const C: char, const I: i64, const U: u128>() {}
pub fn größe() {}
pub fn 価格表() {}

pub fn all() -> u32 {
    of::<(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64, bool, char, ())>();
    of::<(&str, &mut [u8], *const (u8,), *mut [Price; 3])>();
    of::<for<'a, 'b> fn(&'a u8, &'b mut u8) -> &'a u8>();
    of::<unsafe extern "C" fn(u8, ...) -> !>();
    of::<extern "C-unwind" fn()>();
    of::<dyn for<'a> Fn(&'a u8) -> u8 + Send>();
    of::<dyn Iterator<Item = Price>>();
    of::<for<'a> fn(&'a (dyn Weigh + 'a))>();
    constants::<true, 'a', -5, 7>();
    constants::<false, '\'', { i64::MIN }, { u128::MAX }>();
    constants::<false, 'é', 0, 0>();
    constants::<false, '\n', 0, 0>();
    let make: fn(u32) -> Price = black_box(Price);
    let outer = || (|| (|| 1)() + (|| 2)())();
    let erased: &dyn Fn() -> u32 = black_box(&outer);
    make(erased()).grams() + Shelf([1u8; 4]).size() as u32
}

//! Does what read_all.cpp does.
use std::io::Read;

mod demo { include!("demo_pack.rs"); }

fn main() {
    let (mut input, mut size) = (std::io::stdin().lock(), [0; 4]);
    while input.read_exact(&mut size).is_ok() {
        let mut data = vec![0; u32::from_le_bytes(size) as usize];
        input.read_exact(&mut data).unwrap();
        match demo::Pack::from_bytes(data, demo::system_zstd!()) {
            Err(error) => print!("{:.24}", error.to_string()),
            Ok(pack) => for n in 0..demo::module_count {
                let Ok(Some(module)) = pack.at(n) else { print!("! "); continue };
                let terms = module.words.iter().zip((1..).step_by(2)).map(|(word, i)| word.wrapping_mul(i));
                print!("{}:{} ", module.byte_size, terms.fold(0, u32::wrapping_add));
            },
        }
        println!();
    }
}

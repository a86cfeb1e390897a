// Does what poller.cpp does.
#![forbid(unsafe_code)]
mod demo { include!(concat!(env!("GENERATED"), "/demo.rs")); }
mod reload { include!(concat!(env!("GENERATED"), "/demo_reload.rs")); }

fn numbers<T: std::fmt::Display>(all: &[T]) -> String {
    all.iter().map(|number| format!("{number} ")).collect()
}

fn main() {
    let out = std::env::args().nth(1).unwrap();
    let start = || {
        let mut reloader = reload::Reloader::new(&out);
        demo::modules.iter().for_each(|module| reloader.hold(module.name, module.words));
        reloader
    };
    let mut reloader = start();
    for line in std::io::stdin().lines().map(Result::unwrap) {
        match line.as_str() {
            "restart" => reloader = start(),
            "empty" => reloader = reload::Reloader::new(&out),
            _ => {}
        }
        for _ in 0..line.parse().unwrap_or(0) {
            let changes = reloader.poll();
            for module in &changes.modules {
                let words = numbers(&reloader.find(&module.name).unwrap().words);
                println!("module\t{}\t{}\t{}", module.name, words, numbers(&module.function_offsets));
            }
            changes.pipelines.iter().for_each(|name| println!("pipeline\t{name}"));
            changes.kept.iter().for_each(|kept| println!("kept\t{}\t{}", kept.name, kept.reason));
        }
        println!("end");
    }
}

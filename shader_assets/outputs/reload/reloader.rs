use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// A file can change twice within one tick of its file system's clock, so it is read once more after this.
const LONGEST_TICK: Duration = Duration::from_secs(2);
const REASONS_SHOWN: usize = 4;

/// A module as the program should have it now.
#[derive(Clone, Debug)]
pub struct Module {
    pub name: String,
    pub words: Vec<u32>,
    /// Those that use it, by their names in shaders.toml.
    pub pipelines: Vec<String>,
    /// Of a library that has been reloaded.  // SPIR-V only
    pub function_offsets: Vec<usize>,  // SPIR-V only
    pub byte_size: usize,  // DXIL only
    sha256: String,
}

/// A module that is not taken, or the index if that cannot be read.
#[derive(Clone, Debug)]
pub struct Kept {
    pub name: String,
    pub reason: String,
}

/// What one poll has found.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub modules: Vec<Module>,
    /// Those to create again, sorted.
    pub pipelines: Vec<String>,
    /// Given once for each build.
    pub kept: Vec<Kept>,
}

type Reasons = BTreeMap<String, String>;

/// Takes edited shaders while the program runs, if the program was built for their layouts.
pub struct Reloader {
    folder: PathBuf,
    program: List,
    held: BTreeMap<String, Module>,
    index: Watched,
    /// The file that stopped the last try.
    awaited: Option<Watched>,
    next_try: Option<Instant>,
    /// The first line of the index, once all that can be taken from it is.
    settled: Option<Vec<u8>>,
    told: (Option<Vec<u8>>, Reasons),
}

impl Reloader {
    /// `out` is the build's output folder. The first poll gives every module that is not held.
    pub fn new(out: impl AsRef<Path>) -> Self {
        Reloader {
            folder: out.as_ref().join(SET_PATH),
            program: List::parse(&BUILT_WITH.concat()).unwrap_or_default(),
            held: BTreeMap::new(),
            index: Watched { path: out.as_ref().join(format!("{}.reload", SET_PATH)), time: None },
            awaited: None,
            next_try: Some(Instant::now()),
            settled: None,
            told: Default::default(),
        }
    }

    /// Says which code the program has for a module, such as an embedded one. The words are copied.
    pub fn hold(&mut self, name: &str, words: &[u32]) {
        if self.program.rows.contains_key(name) {
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();  // SPIR-V only
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take(byte_size(words)).collect();  // DXIL only
            self.take(name, sha256(&bytes), words.to_vec(), Vec::new());
            self.settled = None;
            self.next_try = Some(Instant::now());
        }
    }

    /// The module that was last taken or held under this name.
    pub fn find(&self, name: &str) -> Option<&Module> {
        self.held.get(name)
    }

    /// Takes what has been built since the last call. Without a new build, it costs one `stat`.
    pub fn poll(&mut self) -> Changes {
        let mut changes = Changes::default();
        let has_changed = self.index.has_changed() || self.awaited.iter().any(Watched::has_changed);
        if !has_changed && !self.next_try.map_or(false, |time| Instant::now() >= time) {
            return changes;
        }
        let text = self.index.read();
        let is_known = matches!((&text, &self.settled), (Some(text), Some(line)) if text.starts_with(line));
        if !is_known {
            self.settled = None;
            self.awaited = None;
            let reasons = self.update(text, &mut changes);
            let told = (self.settled.clone(), reasons);
            if told != self.told {
                changes.kept = told.1.clone().into_iter().map(|(name, reason)| Kept { name, reason }).collect();
            }
            self.told = told;
        }
        self.next_try = (has_changed || !is_known).then(|| Instant::now() + LONGEST_TICK);
        changes
    }

    fn take(&mut self, name: &str, sha256: String, words: Vec<u32>, function_offsets: Vec<usize>) -> &Module {  // SPIR-V only
    fn take(&mut self, name: &str, sha256: String, words: Vec<u32>, _: Vec<usize>) -> &Module {  // DXIL only
        let pipelines = self.program.group_of(name).pipelines.clone();
        self.held.insert(name.into(), Module { name: name.into(), words, pipelines, function_offsets, sha256 });  // SPIR-V only
        let byte_size = byte_size(&words);  // DXIL only
        self.held.insert(name.into(), Module { name: name.into(), words, pipelines, byte_size, sha256 });  // DXIL only
        &self.held[name]
    }

    /// Returns the modules of `built` to take, and a reason for each other one that has changed.
    fn choose(&self, built: &List) -> (Vec<String>, Reasons) {
        let (program, mut chosen, mut kept) = (&self.program, Vec::new(), Vec::new());
        for (name, own) in &program.rows {
            match built.rows.get(name) {
                None => kept.push((name, "it is not in the build".to_string())),
                Some(row) if self.held.get(name).map_or(false, |old| old.sha256 == row.detail) => {}
                Some(row) => match misfit(program, own.group, built, row.group) {
                    Some(reason) => kept.push((name, reason)),
                    None => chosen.push(name),
                },
            }
        }
        let added = built.rows.keys().filter(|name| !program.rows.contains_key(*name));
        let mut reasons: Reasons =
            added.map(|name| (name.clone(), "it is new, and the program was built without it".into())).collect();
        // For each pipeline, the stages that stay behind the build, each with one of its modules.
        let mut behind: BTreeMap<&String, BTreeMap<&String, &String>> = BTreeMap::new();
        while !kept.is_empty() {
            for (name, reason) in kept.drain(..) {
                reasons.insert(name.clone(), reason);
                for pipeline in &program.group_of(name).linked_names {
                    behind.entry(pipeline).or_default().entry(&program.rows[name].detail).or_insert(name);
                }
            }
            // Only the stages of one build are known to fit each other.
            chosen.retain(|name| {
                let reason = program.group_of(name).linked_names.iter().find_map(|pipeline| {
                    let other = behind.get(pipeline)?.iter().find(|stage| **stage.0 != program.rows[*name].detail)?;
                    Some(format!("it shares the pipeline {} with {}, which is kept", pipeline, other.1))
                });
                reason.map(|reason| kept.push((*name, reason))).is_none()
            });
        }
        (chosen.into_iter().cloned().collect(), reasons)
    }

    /// Takes all that can be taken from an index, or nothing. Returns the reasons for what is kept.
    fn update(&mut self, text: Option<Vec<u8>>, changes: &mut Changes) -> Reasons {
        let only = |name: &str, reason: &str| Reasons::from([(name.to_string(), reason.to_string())]);
        let index_name = self.index.path.display().to_string();
        let Some(text) = text else {
            return only(&index_name, "it cannot be read; build the shaders into this folder");
        };
        let (line, rest) = text.split_at(text.len().min(INDEX_START.len() + 65));
        let is_whole = line == format!("{}{}\n", INDEX_START, sha256(rest)).as_bytes();
        let Some(built) = std::str::from_utf8(rest).ok().filter(|_| is_whole).and_then(List::parse) else {
            return only(&index_name, "it is damaged, or from another version of shader-assets");
        };
        if let Some(reason) = &built.wait {
            return only(&index_name, reason);
        }
        let ((chosen, reasons), mut loaded) = (self.choose(&built), Vec::new());
        for name in &chosen {
            let mut file = Watched { path: self.folder.join(format!("{}.spv", name)), time: None };
            let Some(bytes) = file.read().filter(|bytes| sha256(bytes) == built.rows[name].detail) else {
                self.awaited = Some(file);
                return only(name, "its file is not that of the last whole build, so the set waits for the next");
            };
            loaded.push(words_of(&bytes));
        }
        for (name, words) in chosen.iter().zip(loaded) {
            let row = &built.rows[name];
            changes.modules.push(self.take(name, row.detail.clone(), words, row.offsets.clone()).clone());
        }
        let pipelines: BTreeSet<_> = changes.modules.iter().flat_map(|module| &module.pipelines).collect();
        changes.pipelines = pipelines.into_iter().cloned().collect();
        self.settled = Some(line.to_vec());
        reasons
    }
}

/// A file, and the time of modification that it had just before it was read.
struct Watched {
    path: PathBuf,
    time: Option<SystemTime>,
}

impl Watched {
    fn time_now(&self) -> Option<SystemTime> {
        std::fs::metadata(&self.path).and_then(|status| status.modified()).ok()
    }

    fn has_changed(&self) -> bool {
        self.time_now() != self.time
    }

    /// The file is open only for this one read, since Windows may not replace an open file.
    fn read(&mut self) -> Option<Vec<u8>> {
        self.time = self.time_now();
        std::fs::metadata(&self.path).ok().filter(|status| status.is_file() && status.len() >> 30 == 0)?;
        std::fs::read(&self.path).ok()
    }
}

/// One statement about a module, such as the offset and the type of a block's member.
struct Term {
    is_required: bool,
    /// Its value is a number, and a module may ask for less than the program has.
    is_amount: bool,
    subject: String,
    values: Vec<String>,
}

/// The terms and the pipelines that some modules share. A linked name includes the pipeline's variant.
#[derive(Default)]
struct Group {
    terms: Vec<usize>,
    pipelines: Vec<String>,
    linked_names: Vec<String>,
}

struct Row {
    group: usize,
    /// In the program the module's shader, and in an index its SHA-256.
    detail: String,
    offsets: Vec<usize>,
}

/// The modules that the program was built with, or those of an index.
#[derive(Default)]
struct List {
    terms: Vec<Term>,
    groups: Vec<Group>,
    rows: BTreeMap<String, Row>,
    /// Why nothing may be taken from this index, if that is so.
    wait: Option<String>,
}

impl List {
    /// Returns None if a line makes no sense.
    fn parse(text: &str) -> Option<List> {
        let below = |field: &str, limit: usize| field.parse().ok().filter(|number: &usize| *number < limit);
        let all_below = |fields: &[&str], limit| fields.iter().map(|field| below(field, limit)).collect::<Option<_>>();
        let mut list = List::default();
        for line in text.split_terminator('\n') {
            match line.split('\t').collect::<Vec<_>>()[..] {
                ["term", need, subject, ref values @ ..] => {
                    let values = values.iter().map(|value| value.to_string()).collect();
                    let (is_required, is_amount) = (need != "optional", need == "amount");
                    list.terms.push(Term { is_required, is_amount, subject: subject.into(), values });
                }
                ["group", ref terms @ ..] => {
                    list.groups.push(Group { terms: all_below(terms, list.terms.len())?, ..Default::default() })
                }
                ["pipeline", name, linked_name] => {
                    let group = list.groups.last_mut()?;
                    if group.pipelines.last().map_or(true, |last| last != name) {
                        group.pipelines.push(name.into());
                    }
                    group.linked_names.push(linked_name.into());
                }
                ["module", name, group, detail, ref offsets @ ..] => {
                    let (group, offsets) = (below(group, list.groups.len())?, all_below(offsets, usize::MAX)?);
                    list.rows.insert(name.into(), Row { group, detail: detail.into(), offsets });
                }
                ["wait", reason] => list.wait = Some(reason.into()),
                _ => return None,
            }
        }
        Some(list)
    }

    fn group_of(&self, name: &str) -> &Group {
        &self.groups[self.rows[name].group]
    }

    fn terms_of(&self, group: usize) -> impl Iterator<Item = &Term> {
        self.groups[group].terms.iter().map(move |number| &self.terms[*number])
    }
}

/// The values of `term` that `other` does not have, for a message.
fn own_values(term: &Term, other: &Term) -> String {
    let own: Vec<_> = term.values.iter().filter(|value| !other.values.contains(value)).cloned().collect();
    if own.is_empty() { "the default".into() } else { own.join(", ") }
}

/// Says how a group of an index differs from what the program was built for. None if it can be loaded.
fn misfit(program: &List, had: usize, index: &List, has: usize) -> Option<String> {
    let mut unmatched: BTreeMap<_, _> = program.terms_of(had).map(|term| (&term.subject, term)).collect();
    let mut reasons = Vec::new();
    for term in index.terms_of(has) {
        match unmatched.remove(&term.subject) {
            None if term.is_required => reasons.push(format!("{} was added", term.subject)),
            Some(old) if !is_met(term, old) => {
                let (before, after) = (own_values(old, term), own_values(term, old));
                reasons.push(format!("{} changed from {} to {}", term.subject, before, after));
            }
            _ => {}
        }
    }
    reasons.extend(unmatched.values().filter(|old| old.is_required).map(|old| format!("{} was removed", old.subject)));
    if reasons.len() > REASONS_SHOWN {
        reasons.truncate(REASONS_SHOWN);
        reasons.push("and more".into());
    }
    (!reasons.is_empty()).then(|| reasons.join("; "))
}

fn is_met(asked: &Term, offered: &Term) -> bool {
    match (asked.values.first(), offered.values.first()) {
        // Of two numbers in digits, the shorter is the smaller.
        (Some(less), Some(more)) if asked.is_amount => (less.len(), less) <= (more.len(), more),
        _ => asked.values == offered.values,
    }
}

/// Either byte order gives words in the machine's own.  // SPIR-V only
/// A container may end within its last word. Its header has its size.  // DXIL only
fn byte_size(words: &[u32]) -> usize {  // DXIL only
    words.get(6).map_or(usize::MAX, |&size| size as usize).min(4 * words.len())  // DXIL only
}  // DXIL only
fn words_of(bytes: &[u8]) -> Vec<u32> {
    let decode = if bytes.first() == Some(&7) { u32::from_be_bytes } else { u32::from_le_bytes };  // SPIR-V only
    bytes.chunks_exact(4).map(|word| decode([word[0], word[1], word[2], word[3]])).collect()  // SPIR-V only
    bytes.chunks(4).map(|chunk| chunk.iter().rfold(0, |word, &byte| word << 8 | byte as u32)).collect()  // DXIL only
}

fn sha256(bytes: &[u8]) -> String {
    static ROUNDS: [u32; 64] = [
        0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
        0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
        0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
        0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
        0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
        0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
        0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
        0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
    ];
    let mut hash: [u32; 8] = [
        0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
    ];
    let mut padded = [bytes, &[0x80]].concat();
    padded.resize((padded.len() + 8 + 63) / 64 * 64 - 8, 0);
    padded.extend((bytes.len() as u64 * 8).to_be_bytes());
    for block in padded.chunks_exact(64) {
        let (mut w, mut v) = ([0u32; 64], hash);
        for n in 0..64 {
            w[n] = if n < 16 {
                u32::from_be_bytes([block[4 * n], block[4 * n + 1], block[4 * n + 2], block[4 * n + 3]])
            } else {
                let (x, y) = (w[n - 15], w[n - 2]);
                (w[n - 16].wrapping_add(w[n - 7]))
                    .wrapping_add(x.rotate_right(7) ^ x.rotate_right(18) ^ (x >> 3))
                    .wrapping_add(y.rotate_right(17) ^ y.rotate_right(19) ^ (y >> 10))
            };
            let [a, b, c, d, e, f, g, h] = v;
            let first = (h.wrapping_add(ROUNDS[n]).wrapping_add(w[n]))
                .wrapping_add(e.rotate_right(6) ^ e.rotate_right(11) ^ e.rotate_right(25))
                .wrapping_add((e & f) ^ (!e & g));
            let second = (a.rotate_right(2) ^ a.rotate_right(13) ^ a.rotate_right(22))
                .wrapping_add((a & b) ^ (a & c) ^ (b & c));
            v = [first.wrapping_add(second), a, b, c, d.wrapping_add(first), e, f, g];
        }
        for n in 0..8 {
            hash[n] = hash[n].wrapping_add(v[n]);
        }
    }
    hash.iter().map(|word| format!("{:08x}", word)).collect()
}

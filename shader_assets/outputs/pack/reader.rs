use ::std::{borrow::Cow, fs::File, io::{Error, ErrorKind, Read, Result}, ops::Range, path::Path, sync::Mutex};

const MAGIC: &[u8; 20] = b"shader-assets pack\n\0";
const HEADER_SIZE: usize = 36;

/// Unpacks a zstd frame to at most so many bytes: `zstd::bulk::decompress`, or `system_zstd!()`.
pub type Decompress = fn(&[u8], usize) -> Result<Vec<u8>>;

/// Gives a `Decompress` that links the system's libzstd. In edition 2024, write `system_zstd!(unsafe)`.
macro_rules! system_zstd {
    ($($keyword:tt)?) => {{
        #[link(name = "zstd")]
        $($keyword)? extern "C" {
            fn ZSTD_decompress(to: *mut u8, capacity: usize, from: *const u8, size: usize) -> usize;
        }
        |frame: &[u8], capacity: usize| {
            let mut bytes = ::std::vec![0u8; capacity];
            // SAFETY: both pointers come with the lengths of their buffers.
            let size = unsafe { ZSTD_decompress(bytes.as_mut_ptr(), capacity, frame.as_ptr(), frame.len()) };
            bytes.truncate(size);
            if size <= capacity { Ok(bytes) } else { Err(::std::io::ErrorKind::InvalidData.into()) }
        }
    }};
}
pub(crate) use system_zstd;

#[derive(Clone, Debug)]
pub struct Module<'a> {
    pub name: &'a str,
    pub words: Vec<u32>,
    pub byte_size: usize,
}

struct Block { stored: Range<usize>, checksum: u32, size: usize }
struct Content { block: usize, coded: Range<usize>, checksum: u32 }

/// A set's modules, read from its `.pack` file. Threads may share it.
pub struct Pack {
    data: Cow<'static, [u8]>,
    decompress: Decompress,
    blocks: Vec<Block>,
    contents: Vec<Content>,
    names: Vec<(String, usize)>,
    last_block: Mutex<Option<(usize, Vec<u8>)>>,
}

impl Pack {
    /// Reads a file, which is closed again at once. An error starts with its path.
    pub fn open(path: impl AsRef<Path>, decompress: Decompress) -> Result<Pack> {
        let path = path.as_ref();
        let pack = read(path).and_then(|data| Pack::from_bytes(data, decompress));
        pack.map_err(|error| Error::new(error.kind(), format!("{}: {error}", path.display())))
    }

    /// Reads a `Vec<u8>`, or a slice from `include_bytes!`.
    pub fn from_bytes(data: impl Into<Cow<'static, [u8]>>, decompress: Decompress) -> Result<Pack> {
        let data = data.into();
        if !data.starts_with(MAGIC) {
            return Err(invalid("the file is not a pack"));
        }
        let version = word(data.get(..HEADER_SIZE).ok_or_else(damaged)?, 5);
        if version != 1 {
            return Err(invalid(&format!("the pack has format version {version}, and this reader knows only 1")));
        }
        let (blocks, contents, names, last_block) = Default::default();
        let mut pack = Pack { data, decompress, blocks, contents, names, last_block };
        let id = pack.read_index().ok_or_else(damaged)?;
        if id != super::layout_id || pack.names.len() != super::module_count {
            let problem = "the pack has other modules or layouts than this program was built for";
            return Err(invalid(&format!("{problem}: `{id}`, not `{}`", super::layout_id)));
        }
        Ok(pack)
    }

    /// Unpacks the module with this path in the set, without `.spv`. It is `None` if the set has none.
    pub fn find(&self, name: &str) -> Result<Option<Module<'_>>> {
        let found = self.names.binary_search_by(|(other, _)| other.as_str().cmp(name));
        found.map_or(Ok(None), |index| self.at(index))
    }

    /// The same for an index below `module_count`. The modules are sorted by name.
    pub fn at(&self, index: usize) -> Result<Option<Module<'_>>> {
        let Some((name, content)) = self.names.get(index) else { return Ok(None) };
        let (words, byte_size) = self.unpack(&self.contents[*content]).ok_or_else(damaged)?;
        Ok(Some(Module { name, words, byte_size }))
    }

    /// Fills the tables from the index, and returns the pack's layout id.
    fn read_index(&mut self) -> Option<String> {
        let mut position = HEADER_SIZE.checked_add(word(&self.data, 6) as usize)?;
        let packed = self.data.get(HEADER_SIZE..position)?;
        require(crc32(crc32(0, &self.data[..32]), packed) == word(&self.data, 8))?;
        let index = self.unpack_frame(packed, word(&self.data, 7) as usize)?;
        let (counts, mut rest) = (index.get(..12)?, index.get(12..)?);
        let mut table = |number, row_size: usize| {
            let rows = rest.get(..row_size.checked_mul(word(counts, number) as usize)?)?;
            rest = &rest[rows.len()..];
            Some(rows.chunks_exact(row_size))
        };
        let (blocks, mut contents, places) = (table(0, 12)?, table(1, 8)?, table(2, 4)?);
        let mut texts = ::std::str::from_utf8(rest).ok()?.strip_suffix('\0')?.split('\0');
        let id = texts.next()?.to_owned();
        require(blocks.len() <= contents.len() && contents.len() <= places.len())?;
        if places.len() != super::module_count {
            return Some(id);
        }
        for row in blocks {
            let (start, mut size) = (position, 0usize);
            for _ in 0..word(row, 2) {
                let content = contents.next()?;
                let coded = size..size.checked_add(word(content, 0) as usize)?;
                size = coded.end;
                self.contents.push(Content { block: self.blocks.len(), coded, checksum: word(content, 1) });
            }
            position = position.checked_add(word(row, 0) as usize)?;
            self.blocks.push(Block { stored: start..position, checksum: word(row, 1), size });
        }
        for row in places {
            let (name, content) = (texts.next()?, word(row, 0) as usize);
            require(content < self.contents.len() && self.names.last().map_or(true, |(last, _)| &**last < name))?;
            self.names.push((name.to_owned(), content));
        }
        (position == self.data.len() && contents.len() == 0 && texts.next().is_none()).then_some(id)
    }

    /// Unpacks a zstd frame of `size` bytes. The format bounds that by the frame's own size.
    fn unpack_frame(&self, frame: &[u8], size: usize) -> Option<Vec<u8>> {
        require(size as u64 <= ((1 << 20) + 256 * frame.len() as u64).min(1 << 30))?;
        (self.decompress)(frame, size).ok().filter(|bytes| bytes.len() == size)
    }

    fn unpack(&self, content: &Content) -> Option<(Vec<u32>, usize)> {
        let mut last = self.last_block.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if !matches!(*last, Some((number, _)) if number == content.block) {
            let block = &self.blocks[content.block];
            let frame = &self.data[block.stored.clone()];
            require(crc32(0, frame) == block.checksum)?;
            *last = Some((content.block, self.unpack_frame(frame, block.size)?));
        }
        let bytes = decode(&last.as_ref()?.1[content.coded.clone()])?;
        require(crc32(0, &bytes) == content.checksum)?;
        let is_big_endian = bytes.starts_with(&[0x07, 0x23, 0x02, 0x03]);
        let words = bytes.chunks(4).map(|chunk| chunk.iter().rfold(0u32, |word, &byte| word << 8 | byte as u32));
        Some((words.map(|word| if is_big_endian { word.swap_bytes() } else { word }).collect(), bytes.len()))
    }
}

/// Reads a whole pack, but only the start of any other file.
fn read(path: &Path) -> Result<Vec<u8>> {
    let (mut file, mut data) = (File::open(path)?, Vec::new());
    (&mut file).take(MAGIC.len() as u64).read_to_end(&mut data)?;
    if data == MAGIC {
        file.read_to_end(&mut data)?;
    }
    Ok(data)
}

/// Turns a coded module back into its bytes.
fn decode(coded: &[u8]) -> Option<Vec<u8>> {
    let tokens = match coded {
        [0, plain @ ..] => return Some(plain.to_vec()),
        [1, tokens @ ..] => tokens,
        _ => return None,
    };
    let (mut bytes, mut ids, mut last) = (Vec::with_capacity(2 * tokens.len()), Vec::new(), 0u32);
    for digits in tokens.split_inclusive(|&byte| byte < 128) {
        require(digits.len() <= 5 && *digits.last()? < 128)?;
        let token = digits.iter().rfold(0u64, |token, &byte| token << 7 | (byte & 127) as u64);
        let n = (token >> 3) as u32;
        let word = match token & 7 {
            0 => n,
            1 => {
                last = last.wrapping_add(1).wrapping_add(if n & 1 == 1 { !(n >> 1) } else { n >> 1 });
                ids.push(last);
                last
            }
            2 => *ids.get(n as usize)?,
            3 => *ids.iter().nth_back(n as usize)?,
            4 if n < 1 << 20 => (n & 15) << 16 | n >> 4,
            _ => return None,
        };
        bytes.extend(word.to_le_bytes());
    }
    Some(bytes)
}

/// Continues zlib's CRC-32, four bytes at a time.
fn crc32(crc: u32, bytes: &[u8]) -> u32 {
    static TABLES: [[u32; 256]; 4] = {
        let (mut tables, mut byte) = ([[0; 256]; 4], 0);
        while byte < 256 {
            let (mut c, mut bit) = (byte as u32, 0);
            while bit < 32 {
                c = c >> 1 ^ (c & 1) * 0xEDB88320;
                tables[bit / 8][byte] = c;
                bit += 1;
            }
            byte += 1;
        }
        tables
    };
    let (chunks, entry) = (bytes.chunks_exact(4), |table: usize, c: u32| TABLES[table][c as u8 as usize]);
    let rest = chunks.remainder();
    let crc = chunks.fold(!crc, |crc, chunk| {
        let c = crc ^ word(chunk, 0);
        entry(3, c) ^ entry(2, c >> 8) ^ entry(1, c >> 16) ^ entry(0, c >> 24)
    });
    !rest.iter().fold(crc, |crc, &byte| entry(0, crc ^ byte as u32) ^ crc >> 8)
}

fn word(bytes: &[u8], n: usize) -> u32 {
    u32::from_le_bytes([bytes[4 * n], bytes[4 * n + 1], bytes[4 * n + 2], bytes[4 * n + 3]])
}

fn require(holds: bool) -> Option<()> { holds.then_some(()) }
fn invalid(text: &str) -> Error { Error::new(ErrorKind::InvalidData, text) }
fn damaged() -> Error { invalid("the pack is damaged or truncated") }

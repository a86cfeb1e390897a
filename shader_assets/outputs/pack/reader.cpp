namespace detail {

constexpr char magic[] = "shader-assets pack\n";
constexpr std::size_t header_size = 36;
constexpr char damaged[] = "the pack is damaged or truncated";
using Byte = unsigned char;

static std::uint32_t word(const Byte* p) {
    return std::uint32_t(p[0]) | std::uint32_t(p[1]) << 8 | std::uint32_t(p[2]) << 16 | std::uint32_t(p[3]) << 24;
}

// zlib's CRC-32, four bytes at a time.
class Checksum {
public:
    Checksum& add(std::uint32_t next) {
        const std::uint32_t c = crc ^ next;
        crc = table[3][c & 255] ^ table[2][c >> 8 & 255] ^ table[1][c >> 16 & 255] ^ table[0][c >> 24];
        return *this;
    }
    Checksum& add(const Byte* bytes, std::size_t size) {
        for (; size >= 4; bytes += 4, size -= 4) add(word(bytes));
        for (; size > 0; ++bytes, --size) crc = table[0][(crc ^ *bytes) & 255] ^ crc >> 8;
        return *this;
    }
    bool is(std::uint32_t expected) const { return ~crc == expected; }

private:
    struct Tables {
        std::uint32_t rows[4][256];
        Tables() {
            for (std::uint32_t byte = 0; byte < 256; ++byte) {
                std::uint32_t c = byte;
                for (auto& row : rows) {
                    for (int bit = 0; bit < 8; ++bit) c = c >> 1 ^ (c & 1 ? 0xEDB88320u : 0u);
                    row[byte] = c;
                }
            }
        }
    };
    static const Tables& tables() {
        static const Tables made;
        return made;
    }
    const std::uint32_t (*table)[256] = tables().rows;
    std::uint32_t crc = 0xFFFFFFFFu;
};

// Unpacks a zstd frame of `size` bytes. The format bounds that by the frame's own size.
static bool decompress(const Byte* frame, std::size_t stored, std::uint64_t size, std::vector<Byte>& out) {
    if (size > (1u << 20) + std::uint64_t(256) * stored || size > 1u << 30) return false;
    if (ZSTD_getFrameContentSize(frame, stored) != size) return false;
    out.resize(std::size_t(size));
    return ZSTD_decompress(out.data(), out.size(), frame, stored) == out.size();
}

struct Words {
    std::vector<std::uint32_t> words;
    std::size_t byte_size = 0;
};

// Turns a coded module back into its words, and checks them.
static bool decode(const Byte* at, const Byte* end, std::uint32_t checksum, Words& out) {
    if (at == end || *at > 1) return false;
    std::vector<std::uint32_t> words, ids;
    if (*at++ == 0) {
        out.byte_size = std::size_t(end - at);
        if (!Checksum().add(at, out.byte_size).is(checksum)) return false;
        words.resize((out.byte_size + 3) / 4);
        for (std::size_t n = 0; n < out.byte_size; ++n) words[n / 4] |= std::uint32_t(at[n]) << n % 4 * 8;
        if (!words.empty() && words[0] == 0x03022307)  // Big-endian SPIR-V.
            for (auto& w : words) w = w << 24 | (w & 0xFF00) << 8 | (w >> 8 & 0xFF00) | w >> 24;
    } else {
        std::size_t count = 0;
        for (const Byte* p = at; p != end; ++p) count += *p < 128;
        words.reserve(count);
        Checksum sum;
        for (std::uint32_t last = 0; at != end; sum.add(words.back())) {
            std::uint64_t token = 0;
            for (int shift = 0;; shift += 7) {
                if (at == end || shift > 28) return false;
                token |= std::uint64_t(*at & 127) << shift;
                if (*at++ < 128) break;
            }
            const std::uint32_t tag = std::uint32_t(token & 7), n = std::uint32_t(token >> 3);
            if (tag == 1) ids.push_back(last += 1 + (n & 1 ? ~(n >> 1) : n >> 1));
            if (tag == 0) words.push_back(n);
            else if (tag == 1) words.push_back(last);
            else if (tag == 2 && n < ids.size()) words.push_back(ids[n]);
            else if (tag == 3 && n < ids.size()) words.push_back(ids[ids.size() - 1 - n]);
            else if (tag == 4 && n < 1u << 20) words.push_back((n & 15) << 16 | n >> 4);
            else return false;
        }
        if (!sum.is(checksum)) return false;
        out.byte_size = 4 * words.size();
    }
    out.words = std::move(words);
    return true;
}

}  // namespace detail

struct Pack::State {
    struct Block {
        const detail::Byte* frame;
        std::uint32_t stored, checksum;
        std::uint64_t size;
    };
    struct Content {
        std::size_t block;
        std::uint64_t start, end;
        std::uint32_t checksum;
        detail::Words unpacked;
        bool is_unpacked;
    };
    struct Name {
        Module module;
        std::uint32_t content;
    };

    std::vector<detail::Byte> file, index, last_block;
    std::vector<Block> blocks;
    std::vector<Content> contents;
    std::vector<Name> names;
    const Block* in_last_block = nullptr;
    bool is_open = false;
    std::string error;
    std::mutex mutex;

    bool fail(std::string why) {
        error = std::move(why);
        return false;
    }

    bool read(const std::filesystem::path& path) {
        std::error_code problem;
        const std::uintmax_t size = std::filesystem::file_size(path, problem);
        if (problem) return fail("cannot read the pack: " + problem.message());
        std::ifstream stream(path, std::ios::binary);
        char start[sizeof detail::magic] = {};
        if (!stream || size > file.max_size()) return fail("cannot read the pack");
        if (!stream.read(start, sizeof start) || std::memcmp(start, detail::magic, sizeof start) != 0)
            return fail("the file is not a pack");
        file.resize(std::size_t(size));
        if (!stream.seekg(0).read(reinterpret_cast<char*>(file.data()), std::streamsize(size)))
            return fail("cannot read the pack");
        return open(file.data(), file.size());
    }

    bool open(const detail::Byte* data, std::size_t size) {
        using namespace detail;
        if (!data || size < sizeof magic || std::memcmp(data, magic, sizeof magic) != 0)
            return fail("the file is not a pack");
        if (size < header_size) return fail(damaged);
        if (const std::uint32_t version = word(data + 20); version != 1)
            return fail("the pack has format version " + std::to_string(version) + ", and this reader knows only 1");
        const Byte* packed = data + header_size;
        const std::size_t stored = word(data + 24);
        if (stored > size - header_size || !Checksum().add(data, 32).add(packed, stored).is(word(data + 32)) ||
            !decompress(packed, stored, word(data + 28), index))
            return fail(damaged);
        const char* id = read_index(packed + stored, size - header_size - stored);
        if (!id) return fail(damaged);
        if (std::strcmp(id, layout_id) != 0 || names.size() != module_count)
            return fail(std::string("the pack has other modules or layouts than this program was built for: `") + id +
                        "`, not `" + layout_id + "`");
        return true;
    }

    // Fills the tables from the index, given the rest of the file. Returns the pack's layout id, or null.
    const char* read_index(const detail::Byte* frame, std::size_t rest) {
        using detail::word;
        if (index.size() < 12 || index.back() != 0) return nullptr;
        const detail::Byte* row = index.data();
        const std::uint64_t block_count = word(row), content_count = word(row + 4), name_count = word(row + 8);
        const std::uint64_t tables = 12 + 12 * block_count + 8 * content_count + 4 * name_count;
        if (tables >= index.size() || block_count > content_count || content_count > name_count) return nullptr;
        const char* const id = reinterpret_cast<const char*>(row + tables);
        if (name_count != module_count) return id;
        const detail::Byte* content = (row += 12) + 12 * block_count;
        for (; blocks.size() < block_count; row += 12) {
            Block block = {frame, word(row), word(row + 4), 0};
            if (block.stored > rest || word(row + 8) > content_count - contents.size()) return nullptr;
            for (std::uint32_t left = word(row + 8); left > 0; --left, content += 8) {
                contents.push_back({blocks.size(), block.size, block.size + word(content), word(content + 4), {}, false});
                block.size += word(content);
            }
            frame += block.stored;
            rest -= block.stored;
            blocks.push_back(block);
        }
        if (rest != 0 || contents.size() != content_count) return nullptr;
        const char* const end = reinterpret_cast<const char*>(index.data() + index.size());
        const char* name = id + std::strlen(id) + 1;
        for (row = content; names.size() < name_count; row += 4, name += std::strlen(name) + 1) {
            if (name == end || word(row) >= content_count) return nullptr;
            if (!names.empty() && std::strcmp(names.back().module.name, name) >= 0) return nullptr;
            names.push_back({{name, nullptr, 0, 0}, word(row)});
        }
        return name == end ? id : nullptr;
    }

    bool unpack(Content& content) {
        const Block& block = blocks[content.block];
        if (in_last_block != &block) {
            in_last_block = nullptr;
            if (!detail::Checksum().add(block.frame, block.stored).is(block.checksum) ||
                !detail::decompress(block.frame, block.stored, block.size, last_block))
                return false;
            in_last_block = &block;
        }
        const detail::Byte* coded = last_block.data();
        return detail::decode(coded + content.start, coded + content.end, content.checksum, content.unpacked);
    }
};

Pack::Pack(const std::filesystem::path& path) : state(new State) {
    state->is_open = state->read(path);
    if (state->is_open) return;
    const auto name = path.u8string();  // From C++20 on, this is no std::string.
    state->fail(std::string(name.begin(), name.end()) + ": " + state->error);
}

Pack::Pack(const void* data, std::size_t size) : state(new State) {
    state->is_open = state->open(static_cast<const detail::Byte*>(data), size);
}

Pack::~Pack() = default;

Pack::operator bool() const noexcept { return state->is_open; }

std::string Pack::error() const {
    const std::lock_guard<std::mutex> lock(state->mutex);
    return state->error;
}

const Module* Pack::find(const char* name) const noexcept {
    if (!state->is_open) return nullptr;
    for (std::size_t low = 0, high = state->names.size(); name && low < high;) {
        const std::size_t middle = low + (high - low) / 2;
        const int order = std::strcmp(name, state->names[middle].module.name);
        if (order == 0) return at(middle);
        if (order < 0) high = middle; else low = middle + 1;
    }
    return lacks(std::string("module `") + (name ? name : "") + "`");
}

const Module* Pack::lacks(const std::string& what) const noexcept {
    const std::lock_guard<std::mutex> lock(state->mutex);
    if (state->is_open) state->fail("the pack has no " + what);
    return nullptr;
}

const Module* Pack::at(std::size_t index) const noexcept {
    if (!state->is_open) return nullptr;
    if (index >= state->names.size()) return lacks("module with the index " + std::to_string(index));
    const std::lock_guard<std::mutex> lock(state->mutex);
    Module& found = state->names[index].module;
    State::Content& content = state->contents[state->names[index].content];
    if (!content.is_unpacked && !(content.is_unpacked = state->unpack(content))) {
        state->fail(detail::damaged);
        return nullptr;
    }
    if (found.words != content.unpacked.words.data()) {  // Else another thread may be reading it.
        found.words = content.unpacked.words.data();
        found.size = std::uint32_t(content.unpacked.words.size());
        found.byte_size = content.unpacked.byte_size;
    }
    return &found;
}

void Pack::release() noexcept {
    for (State::Name& name : state->names) name.module = {name.module.name, nullptr, 0, 0};
    for (State::Content& content : state->contents) {
        content.unpacked = detail::Words();
        content.is_unpacked = false;
    }
    state->last_block = std::vector<detail::Byte>();
    state->in_last_block = nullptr;
}

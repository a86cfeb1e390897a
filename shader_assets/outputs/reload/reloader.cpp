#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <string_view>

namespace detail::reload {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Texts = std::vector<std::string>;

// A file can change twice within one tick of its file system's clock, so it is read once more after this.
constexpr std::chrono::seconds longest_tick{2};
constexpr std::size_t reasons_shown = 4;

static std::string sha256(std::string bytes) {
    static const std::uint32_t rounds[64] = {
        0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
        0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
        0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
        0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
        0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
        0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
        0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
        0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
    };
    std::uint32_t hash[8] = {
        0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
    };
    const std::uint64_t bits = std::uint64_t(bytes.size()) * 8;
    bytes += '\x80';
    bytes.append((120 - bytes.size() % 64) % 64, '\0');
    for (int shift = 56; shift >= 0; shift -= 8) bytes += char(bits >> shift);
    const auto turn = [](std::uint32_t x, int by) { return x >> by | x << (32 - by); };
    for (std::size_t start = 0; start < bytes.size(); start += 64) {
        const auto* block = reinterpret_cast<const unsigned char*>(bytes.data() + start);
        std::uint32_t w[64] = {}, v[8];
        for (int n = 0; n < 64; ++n) w[n / 4] = w[n / 4] << 8 | block[n];
        for (int n = 16; n < 64; ++n)
            w[n] = w[n - 16] + (turn(w[n - 15], 7) ^ turn(w[n - 15], 18) ^ w[n - 15] >> 3) + w[n - 7] +
                   (turn(w[n - 2], 17) ^ turn(w[n - 2], 19) ^ w[n - 2] >> 10);
        std::copy(hash, hash + 8, v);
        for (int n = 0; n < 64; ++n) {
            const std::uint32_t a = v[0], e = v[4];
            const std::uint32_t first = v[7] + (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) +
                                        ((e & v[5]) ^ (~e & v[6])) + rounds[n] + w[n];
            const std::uint32_t second =
                (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) + ((a & v[1]) ^ (a & v[2]) ^ (v[1] & v[2]));
            v[7] = v[6], v[6] = v[5], v[5] = e, v[4] = v[3] + first;
            v[3] = v[2], v[2] = v[1], v[1] = a, v[0] = first + second;
        }
        for (int n = 0; n < 8; ++n) hash[n] += v[n];
    }
    std::string hex;
    for (const std::uint32_t word : hash)
        for (int shift = 28; shift >= 0; shift -= 4) hex += "0123456789abcdef"[word >> shift & 15];
    return hex;
}

static fs::path from_utf8(const std::string& text) {
#ifdef __cpp_lib_char8_t
    return fs::path(std::u8string(text.begin(), text.end()));
#else
    return fs::u8path(text);
#endif
}

// A file, and the time of modification that it had just before it was read.
struct Watched {
    fs::path path;
    fs::file_time_type time;

    fs::file_time_type time_now() const {
        std::error_code ignored;
        return fs::last_write_time(path, ignored);
    }

    // The file is open only for this one read, since Windows cannot replace an open file.
    std::optional<std::string> read() {
        time = time_now();
        std::error_code error;
        const std::uintmax_t size = fs::file_size(path, error);
        if (error || size >> 30) return std::nullopt;
        std::string bytes(std::size_t(size), '\0');
        if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::streamsize(size))) return std::nullopt;
        return bytes;
    }
};

// One statement about a module, such as the offset and the type of a block's member.
struct Term {
    bool is_required;
    bool is_amount;  // Its value is a number, and a module may ask for less than the program has.
    std::string subject;
    Texts values;
};

// The terms and the pipelines that some modules share. A linked name includes the pipeline's variant.
struct Group {
    std::vector<std::size_t> terms;
    Texts pipelines, linked_names;
};

// The modules that the program was built with, or those of an index.
struct List {
    struct Row {
        std::size_t group;
        std::string detail;  // In the program the module's shader, and in an index its SHA-256.
        std::vector<std::uint32_t> offsets;
    };
    std::vector<Term> terms;
    std::vector<Group> groups;
    std::map<std::string, Row> rows;
    std::string wait;  // Why nothing may be taken from this index, if that is so.

    // Returns false if a line makes no sense.
    bool parse(std::string_view text) {
        Texts fields;
        for (std::size_t end; (end = text.find_first_of("\t\n")) != text.npos; text.remove_prefix(end + 1)) {
            fields.emplace_back(text.substr(0, end));
            if (text[end] == '\t') continue;
            if (!add(fields)) return false;
            fields.clear();
        }
        return true;
    }

    bool add(const Texts& fields) {
        const auto number = [&](std::size_t n) { return std::strtoul(fields[n].c_str(), nullptr, 10); };
        if (fields[0] == "term" && fields.size() >= 3) {
            const Texts values(fields.begin() + 3, fields.end());
            terms.push_back({fields[1] != "optional", fields[1] == "amount", fields[2], values});
        } else if (fields[0] == "group") {
            groups.emplace_back();
            for (std::size_t n = 1; n < fields.size(); ++n) {
                if (number(n) >= terms.size()) return false;
                groups.back().terms.push_back(number(n));
            }
        } else if (fields[0] == "pipeline" && fields.size() == 3 && !groups.empty()) {
            Group& group = groups.back();
            if (group.pipelines.empty() || group.pipelines.back() != fields[1]) group.pipelines.push_back(fields[1]);
            group.linked_names.push_back(fields[2]);
        } else if (fields[0] == "module" && fields.size() >= 4 && number(2) < groups.size()) {
            Row& row = rows[fields[1]] = {number(2), fields[3], {}};
            for (std::size_t n = 4; n < fields.size(); ++n) row.offsets.push_back(std::uint32_t(number(n)));
        } else if (fields[0] == "wait" && fields.size() == 2) {
            wait = fields[1];
        } else {
            return false;
        }
        return true;
    }
};

// The values of `term` that `other` does not have, for a message.
static std::string own_values(const Term& term, const Term& other) {
    std::string text;
    for (const std::string& value : term.values)
        if (!std::count(other.values.begin(), other.values.end(), value)) text += (text.empty() ? "" : ", ") + value;
    return text.empty() ? "the default" : text;
}

static bool is_met(const Term& asked, const Term& offered) {
    if (!asked.is_amount || asked.values.empty() || offered.values.empty()) return asked.values == offered.values;
    // Of two numbers in digits, the shorter is the smaller.
    const std::string &less = asked.values[0], &more = offered.values[0];
    return less.size() == more.size() ? less <= more : less.size() < more.size();
}

// Says how a group of an index differs from what the program was built for. Empty if it can be loaded.
static std::string misfit(const List& program, std::size_t had, const List& index, std::size_t has) {
    std::map<std::string_view, const Term*> unmatched;
    for (const std::size_t n : program.groups[had].terms) unmatched[program.terms[n].subject] = &program.terms[n];
    Texts reasons;
    for (const std::size_t n : index.groups[has].terms) {
        const Term& term = index.terms[n];
        const auto old = unmatched.extract(term.subject);
        if (old.empty() && term.is_required) reasons.push_back(term.subject + " was added");
        if (!old.empty() && !is_met(term, *old.mapped()))
            reasons.push_back(term.subject + " changed from " + own_values(*old.mapped(), term) + " to " +
                              own_values(term, *old.mapped()));
    }
    for (const auto& old : unmatched)
        if (old.second->is_required) reasons.push_back(old.second->subject + " was removed");
    std::string text;
    for (std::size_t n = 0; n < reasons.size() && n < reasons_shown; ++n) text += (n ? "; " : "") + reasons[n];
    return reasons.size() > reasons_shown ? text + "; and more" : text;
}

// Either byte order gives words in the machine's own.  // SPIR-V only
static std::vector<std::uint32_t> words_of(const std::string& bytes) {
    std::vector<std::uint32_t> words(bytes.size() / 4);  // SPIR-V only
    const std::size_t swap = !bytes.empty() && bytes[0] == 7 ? 3 : 0;  // SPIR-V only
    for (std::size_t n = 0; n < words.size() * 4; ++n)  // SPIR-V only
        words[n / 4] |= std::uint32_t(static_cast<unsigned char>(bytes[n])) << 8 * (n % 4 ^ swap);  // SPIR-V only
    std::vector<std::uint32_t> words((bytes.size() + 3) / 4);  // DXIL only
    for (std::size_t n = 0; n < bytes.size(); ++n)  // DXIL only
        words[n / 4] |= std::uint32_t(static_cast<unsigned char>(bytes[n])) << 8 * (n % 4);  // DXIL only
    return words;
}
// A container may end within its last word. Its header has its size.  // DXIL only
static std::size_t byte_size(const std::uint32_t* words, std::size_t size) {  // DXIL only
    return size > 6 && words[6] < 4 * size ? words[6] : 4 * size;  // DXIL only
}  // DXIL only

}  // namespace detail::reload

struct Reloader::State {
    using List = detail::reload::List;
    using Clock = detail::reload::Clock;
    using Reasons = std::map<std::string, std::string>;

    struct Held {
        std::string sha256;
        std::vector<std::uint32_t> words;
        Module module;
    };

    std::string folder;
    List program;
    std::map<std::string, Held> held;
    detail::reload::Watched index;
    std::optional<detail::reload::Watched> awaited;  // The file that stopped the last try.
    std::optional<Clock::time_point> next_try = Clock::time_point();
    std::string settled;  // The first line of the index, once all that can be taken from it is.
    std::pair<std::string, Reasons> told;

    const Module* take(const std::string& name, std::string sha256, std::vector<std::uint32_t> words) {
        auto& [key, entry] = *held.try_emplace(name).first;
        entry = {std::move(sha256), std::move(words), {}};
        const auto& pipelines = program.groups[program.rows.at(name).group].pipelines;
        entry.module = {key.c_str(), entry.words.data(), std::uint32_t(entry.words.size()), pipelines, {}};  // SPIR-V only
        const std::size_t size = entry.words.size(), bytes = detail::reload::byte_size(entry.words.data(), size);  // DXIL only
        entry.module = {key.c_str(), entry.words.data(), std::uint32_t(size), bytes, pipelines};  // DXIL only
        return &entry.module;
    }

    // Returns the modules of `built` to take, and gives the other changed ones a reason.
    std::set<std::string> choose(const List& built, Reasons& reasons) const {
        std::set<std::string> chosen;
        // For each pipeline, the stages that stay behind the build, each with one of its modules.
        std::map<std::string, std::map<std::string, std::string>> behind;
        const auto keep = [&](const std::string& name, std::string reason) {
            reasons[name] = std::move(reason);
            const List::Row& own = program.rows.at(name);
            for (const auto& pipeline : program.groups[own.group].linked_names) behind[pipeline].emplace(own.detail, name);
        };
        for (const auto& row : built.rows)
            if (!program.rows.count(row.first)) reasons[row.first] = "it is new, and the program was built without it";
        for (const auto& [name, own] : program.rows) {
            const auto row = built.rows.find(name);
            const auto old = held.find(name);
            if (row == built.rows.end()) {
                keep(name, "it is not in the build");
            } else if (old == held.end() || old->second.sha256 != row->second.detail) {
                const std::string reason = detail::reload::misfit(program, own.group, built, row->second.group);
                if (reason.empty()) chosen.insert(name); else keep(name, reason);
            }
        }
        // Only the stages of one build are known to fit each other.
        const auto partner_behind = [&](const List::Row& own) -> std::string {
            for (const auto& pipeline : program.groups[own.group].linked_names)
                for (const auto& stage : behind[pipeline])
                    if (stage.first != own.detail) return "it shares the pipeline " + pipeline + " with " + stage.second;
            return "";
        };
        for (std::size_t before = 0; before != reasons.size();) {
            before = reasons.size();
            for (auto name = chosen.begin(); name != chosen.end();) {
                const std::string partner = partner_behind(program.rows.at(*name));
                if (!partner.empty()) keep(*name, partner + ", which is kept");
                name = partner.empty() ? std::next(name) : chosen.erase(name);
            }
        }
        return chosen;
    }

    // Takes all that can be taken from an index, or nothing. Returns the reasons for what is kept.
    Reasons update(const std::optional<std::string>& text, Changes& changes) {
        using namespace detail::reload;
        const std::string index_name = folder + ".reload", start = index_start;
        const std::size_t rest = start.size() + 65;
        List built;
        if (!text) return {{index_name, "it cannot be read; build the shaders into this folder"}};
        if (text->size() < rest || text->compare(0, rest, start + sha256(text->substr(rest)) + "\n") != 0 ||
            !built.parse(std::string_view(*text).substr(rest)))
            return {{index_name, "it is damaged, or from another version of shader-assets"}};
        if (!built.wait.empty()) return {{index_name, built.wait}};
        Reasons reasons;
        std::map<std::string, std::string> loaded;
        for (const std::string& name : choose(built, reasons)) {
            Watched file{from_utf8(folder + "/" + name + ".spv"), {}};
            auto bytes = file.read();
            if (!bytes || sha256(*bytes) != built.rows.at(name).detail) {
                awaited = file;
                return {{name, "its file is not that of the last whole build, so the set waits for the next"}};
            }
            loaded[name] = std::move(*bytes);
        }
        std::set<std::string> pipelines;
        for (const auto& [name, bytes] : loaded) {
            const List::Row& row = built.rows.at(name);
            const Module* module = take(name, row.detail, words_of(bytes));
            held.at(name).module.function_offsets = row.offsets;  // SPIR-V only
            changes.modules.push_back(module);
            pipelines.insert(module->pipelines.begin(), module->pipelines.end());
        }
        changes.pipelines.assign(pipelines.begin(), pipelines.end());
        settled = text->substr(0, rest);
        return reasons;
    }
};

Reloader::Reloader(const std::string& out) : state_(new State()) {
    std::string text;
    for (const char* piece : detail::reload::built_with) text += piece;
    state_->program.parse(text);
    state_->folder = (out.empty() ? "." : out) + "/" + detail::reload::set_path;
    state_->index.path = detail::reload::from_utf8(state_->folder + ".reload");
}

Reloader::Reloader(Reloader&&) noexcept = default;
Reloader& Reloader::operator=(Reloader&&) noexcept = default;
Reloader::~Reloader() = default;

void Reloader::hold(const char* name, const std::uint32_t* words, std::size_t size) {
    if (!state_->program.rows.count(name)) return;
    std::string bytes(4 * size, '\0');  // SPIR-V only
    std::string bytes(detail::reload::byte_size(words, size), '\0');  // DXIL only
    for (std::size_t n = 0; n < bytes.size(); ++n) bytes[n] = char(words[n / 4] >> 8 * (n % 4));
    state_->take(name, detail::reload::sha256(std::move(bytes)), {words, words + size});
    state_->settled.clear();
    state_->next_try = State::Clock::time_point();
}

const Reloader::Module* Reloader::find(const char* name) const {
    const auto found = state_->held.find(name);
    return found == state_->held.end() ? nullptr : &found->second.module;
}

Reloader::Changes Reloader::poll() {
    State& state = *state_;
    Changes changes;
    const bool has_changed = state.index.time_now() != state.index.time ||
                             (state.awaited && state.awaited->time_now() != state.awaited->time);
    if (!has_changed && !(state.next_try && State::Clock::now() >= *state.next_try)) return changes;
    const auto text = state.index.read();
    if (text && !state.settled.empty() && text->compare(0, state.settled.size(), state.settled) == 0) {
        state.next_try.reset();
    } else {
        state.settled.clear();
        state.awaited.reset();
        auto told = std::make_pair(std::string(), state.update(text, changes));
        told.first = state.settled;
        if (told != state.told)
            for (const auto& [name, reason] : told.second) changes.kept.push_back({name, reason});
        state.told = std::move(told);
        state.next_try = State::Clock::now() + detail::reload::longest_tick;
    }
    if (has_changed) state.next_try = State::Clock::now() + detail::reload::longest_tick;
    return changes;
}

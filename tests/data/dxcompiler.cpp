// A library with the binary interface of DXC's for Linux, which no package registry offers. It compiles nothing.
// Each line of a source is a file to ask the include handler for, whose text becomes a warning, or is CRASH or
// HANG. The output is the file MODULE. With OLD_TABLES, the method tables are those of old releases.
#include <csignal>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>
#include <unistd.h>

struct Unknown {
    virtual int32_t QueryInterface(const void *, void **) { return INT32_MIN; }
    virtual uint32_t AddRef() { return 2; }
    virtual uint32_t Release() { return 1; }
#ifdef OLD_TABLES
    virtual ~Unknown() {}
#endif
};

struct Blob : Unknown {
    std::string data;
    Blob(std::string given) : data(given) {}
    virtual const char *GetBufferPointer() { return data.data(); }
    virtual size_t GetBufferSize() { return data.size(); }
};

struct IncludeHandler : Unknown {
    virtual int32_t LoadSource(const wchar_t *, Blob **) = 0;
};

struct Result : Unknown {
    std::string log;
    virtual int32_t GetStatus(int32_t *status) { return *status = 0; }
    virtual int32_t GetResult(Blob **out) {
        *out = new Blob((std::stringstream() << std::ifstream(MODULE).rdbuf()).str());
        return 0;
    }
    virtual int32_t GetErrorBuffer(Blob **out) { return *out = new Blob(log), 0; }
};

struct Utils : Unknown {
    virtual void CreateBlobFromBlob() {}
    virtual void CreateBlobFromPinned() {}
    virtual void MoveToBlob() {}
    virtual int32_t CreateBlob(const char *data, uint32_t size, uint32_t, Blob **out) {
        return *out = new Blob(std::string(data, size)), 0;
    }
};

struct VersionInfo : Unknown {
    virtual int32_t GetVersion(uint32_t *major, uint32_t *minor) { return *major = 1, *minor = 9, 0; }
};

struct Buffer {
    const char *data;
    size_t size;
    uint32_t encoding;
};

struct Compiler : Unknown {
    virtual int32_t Compile(Buffer *source, const wchar_t **words, uint32_t count, IncludeHandler *includes,
                            const void *, Result **out) {
        *out = new Result;
        std::wstring folder = L".";
        for (uint32_t index = 0; index < count; index++)
            if (std::wstring(words[index]).starts_with(L"-I")) folder = words[index] + 2;
        std::istringstream lines(std::string(source->data, source->size));
        for (std::string line; std::getline(lines, line);) {
            if (line == "CRASH") raise(SIGSEGV);
            while (line == "HANG") pause();
            Blob *text = nullptr;
            includes->LoadSource((folder + L"/" + std::wstring(line.begin(), line.end())).c_str(), &text);
            (*out)->log += "warning: " + (text ? text->data : "no " + line) + "\n";
        }
        return 0;
    }
};

extern "C" int32_t DxcCreateInstance(const uint32_t *, const uint32_t *interface, Unknown **out) {
    if (*interface == 0x228b4687) *out = new Compiler;
    if (*interface == 0x4605c4cb) *out = new Utils;
    if (*interface == 0xb04f5b50) *out = new VersionInfo;
    return 0;
}

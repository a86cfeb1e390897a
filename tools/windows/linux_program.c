// A Windows program that runs the Linux program at the path PROGRAM, as if that had been built for Windows.
//
// It passes on its arguments, folder, standard streams and exit status, and the Linux program ends when it
// does. Wine cannot do that by itself, because its pipes and process handles are not Linux's. But a program
// under Wine is a Linux process, so this one makes Linux's system calls itself. The arguments arrive in
// CODE_PAGE, as they would in that program's build for Windows.
#include <stdlib.h>
#include <string.h>
#include <windows.h>

enum { READ = 0, WRITE = 1, CLOSE = 3, DUP2 = 33, FORK = 57, EXECVE = 59, EXIT = 60, WAIT4 = 61, CHDIR = 80,
       PRCTL = 157, PIPE2 = 293 };
enum { INTERRUPTED = -4, CLOSE_ON_EXEC = 02000000, SET_PARENT_DEATH_SIGNAL = 1, KILL = 9 };

static int pipes[3][2];  // To the program's standard input, and from its standard output and error.
static BOOL prints_paths;

static long long linux_call(long long number, long long a, long long b, long long c) {
    long long result;
    do {
        __asm__ volatile("xor %%r10, %%r10; syscall" : "=a"(result) : "a"(number), "D"(a), "S"(b), "d"(c)
                         : "rcx", "r10", "r11", "memory");
    } while (result == INTERRUPTED);
    return result;
}
#define LINUX(number, a, b, c) linux_call(number, (long long)(a), (long long)(b), (long long)(c))

static char *narrow(const WCHAR *text, UINT code_page) {
    int size = WideCharToMultiByte(code_page, 0, text, -1, NULL, 0, NULL, NULL);
    char *result = malloc(size);
    WideCharToMultiByte(code_page, 0, text, -1, result, size, NULL, NULL);
    return result;
}

// Calls wine_get_unix_file_name or wine_get_dos_file_name.
static void *convert_path(const char *function, const void *path) {
    return ((void *(*)(const void *))(void *)GetProcAddress(GetModuleHandleA("kernel32"), function))(path);
}

// Returns an argument for the Linux program. A path with a drive letter becomes a Linux path.
static char *linux_argument(const WCHAR *argument) {
    BOOL has_drive = argument[0] && argument[1] == ':' && (argument[2] == '\\' || argument[2] == '/');
    char *path = has_drive ? convert_path("wine_get_unix_file_name", argument) : NULL;
    return path ? path : narrow(argument, CODE_PAGE);
}

static DWORD WINAPI copy_input(void *unused) {
    char buffer[4096];  // No more than Linux writes to a pipe in one piece.
    DWORD size;
    while (ReadFile(GetStdHandle(STD_INPUT_HANDLE), buffer, sizeof buffer, &size, NULL) && size)
        LINUX(WRITE, pipes[0][1], buffer, size);
    return LINUX(CLOSE, pipes[0][1], 0, 0);
}

static DWORD WINAPI copy_output(void *stream_number) {
    INT_PTR stream = (INT_PTR)stream_number;
    HANDLE output = GetStdHandle(stream == 1 ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
    char buffer[65536];
    long long size;
    while ((size = LINUX(READ, pipes[stream][0], buffer, sizeof buffer - 1)) > 0) {
        char *text = buffer;
        if (prints_paths && stream == 1 && buffer[0] == '/') {  // Git for Windows prints C:/game.
            buffer[size - 1] = 0;
            text = narrow(convert_path("wine_get_dos_file_name", buffer), CP_UTF8);
            for (size = 0; text[size]; size++)
                if (text[size] == '\\') text[size] = '/';
            text[size++] = '\n';
        }
        DWORD written;
        WriteFile(output, text, size, &written, NULL);
    }
    return 0;
}

int wmain(int count, WCHAR **words, WCHAR **variables) {
    char **arguments = calloc(count + 1, sizeof *arguments);
    arguments[0] = PROGRAM;
    for (int i = 1; i < count; i++) {
        arguments[i] = linux_argument(words[i]);
        prints_paths |= !strcmp(arguments[i], "rev-parse");
    }
    char *environment[64] = {"PATH=/usr/bin:/bin"};
    for (int kept = 1; *variables && kept < 63; variables++)
        if (!wcsncmp(*variables, L"GIT_", 4)) environment[kept++] = narrow(*variables, CP_UTF8);
    char *folder = convert_path("wine_get_unix_file_name", L".");

    for (int stream = 0; stream < 3; stream++) LINUX(PIPE2, pipes[stream], CLOSE_ON_EXEC, 0);
    long long child = LINUX(FORK, 0, 0, 0);
    if (child == 0) {
        LINUX(PRCTL, SET_PARENT_DEATH_SIGNAL, KILL, 0);
        for (int stream = 0; stream < 3; stream++) LINUX(DUP2, pipes[stream][stream > 0], stream, 0);
        if (LINUX(CHDIR, folder, 0, 0) == 0) LINUX(EXECVE, arguments[0], arguments, environment);
        LINUX(EXIT, 127, 0, 0);
    }
    for (int stream = 0; stream < 3; stream++) LINUX(CLOSE, pipes[stream][stream > 0], 0, 0);

    CreateThread(NULL, 0, copy_input, NULL, 0, NULL);
    HANDLE errors = CreateThread(NULL, 0, copy_output, (void *)2, 0, NULL);
    copy_output((void *)1);
    WaitForSingleObject(errors, INFINITE);
    int status = 0;
    if (child < 0 || LINUX(WAIT4, child, &status, 0) < 0) return 127;
    return status & 0x7f ? STATUS_ACCESS_VIOLATION : status >> 8;  // The low bits hold a signal's number.
}

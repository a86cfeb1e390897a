// Runs the command line that follows its own name, and writes the exit status to the file STATUS_FILE names.
//
// The status that Linux sees cannot be relied on: Wine's server kills a process that is slow to go after it has
// exited, as on a busy machine. All processes that the command starts end with this one.
#include <stdio.h>
#include <windows.h>

static BOOL WINAPI leave_to_the_command(DWORD event) { return event == CTRL_C_EVENT; }

int wmain(void) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    HANDLE job = CreateJobObjectW(NULL, NULL);
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    AssignProcessToJobObject(job, GetCurrentProcess());
    SetConsoleCtrlHandler(leave_to_the_command, TRUE);

    WCHAR *own = GetCommandLineW(), *command = wcschr(*own == '"' ? wcschr(own + 1, '"') : own, ' ') + 1;
    STARTUPINFOW start = {.cb = sizeof start};
    PROCESS_INFORMATION process;
    DWORD status = 127;
    if (CreateProcessW(NULL, command, NULL, NULL, TRUE, 0, NULL, NULL, &start, &process)) {
        WaitForSingleObject(process.hProcess, INFINITE);
        GetExitCodeProcess(process.hProcess, &status);
    }
    FILE *file = _wfopen(_wgetenv(L"STATUS_FILE"), L"w");
    fprintf(file, "%lu", status);
    return fclose(file);
}

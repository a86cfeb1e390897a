// bcryptprimitives.dll, which Wine 8 lacks. Python packages that are written in Rust import this function.
#include <windows.h>

BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG size);  // Documented as RtlGenRandom.

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T size) {
    return SystemFunction036(buffer, (ULONG)size);
}

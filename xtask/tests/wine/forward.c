// Stands in for one of Visual Studio's programs, by running the LLVM tool inside zig.exe that
// TOOL names. The arguments pass through as text, so their quoting stays as it is.
#include <stdio.h>
#include <windows.h>

int main(void) {
    static wchar_t line[32768];
    wchar_t* own = GetCommandLineW();
    wchar_t* arguments = *own == '"' ? wcschr(own + 1, '"') + 1 : own + wcscspn(own, L" ");
    _snwprintf(line, ARRAYSIZE(line) - 1, L"zig.exe " TOOL "%ls", arguments);

    STARTUPINFOW start = {.cb = sizeof start};
    PROCESS_INFORMATION child;
    DWORD code = 127;
    if (CreateProcessW(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child)) {
        WaitForSingleObject(child.hProcess, INFINITE);
        GetExitCodeProcess(child.hProcess, &code);
    }
    return code;
}

/* The server's process, on Windows. Its standard input and output are pipes. */
#define WIN32_LEAN_AND_MEAN
#define NOGDI /* It would define ERROR. */
#include <stdio.h>
#include <string.h>
#include <windows.h>

enum { LONGEST_COMMAND = 8192 };

typedef struct {
    HANDLE process, requests, replies;
} Server;

/* No word holds a quote or ends in a backslash: they are paths of files, a URI and numbers. */
static int join(char **words, wchar_t *wide) {
    char line[LONGEST_COMMAND] = "";
    for (size_t used = 0; *words; words++) {
        used += (size_t)snprintf(line + used, sizeof line - used, "\"%s\" ", *words);
        if (used >= sizeof line) return 0;
    }
    return MultiByteToWideChar(CP_UTF8, 0, line, -1, wide, LONGEST_COMMAND);
}

static int start(Server *server, char **words) {
    STARTUPINFOW terms = {.cb = sizeof terms, .dwFlags = STARTF_USESTDHANDLES};
    PROCESS_INFORMATION made;
    wchar_t command[LONGEST_COMMAND];
    if (!join(words, command)) return 0;
    CreatePipe(&terms.hStdInput, &server->requests, NULL, 0);
    CreatePipe(&server->replies, &terms.hStdOutput, NULL, 0);
    /* Only the far ends, or a second unit's server would hold this one's pipes open. */
    SetHandleInformation(terms.hStdInput, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    SetHandleInformation(terms.hStdOutput, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    HANDLE own = GetCurrentProcess(), errors = GetStdHandle(STD_ERROR_HANDLE);
    DuplicateHandle(own, errors, own, &terms.hStdError, 0, TRUE, DUPLICATE_SAME_ACCESS);
    int started =
        CreateProcessW(NULL, command, NULL, NULL, TRUE, CREATE_NO_WINDOW, NULL, NULL, &terms, &made);
    CloseHandle(terms.hStdInput), CloseHandle(terms.hStdOutput);
    if (terms.hStdError) CloseHandle(terms.hStdError);
    if (!started) return CloseHandle(server->requests), CloseHandle(server->replies), 0;
    CloseHandle(made.hThread);
    server->process = made.hProcess;
    return 1;
}

static void stop(Server *server) {
    if (!server->process) return;
    CloseHandle(server->requests), CloseHandle(server->replies);
    WaitForSingleObject(server->process, INFINITE);
    CloseHandle(server->process);
    server->process = NULL;
}

/* Gives how many bytes were moved: 0 if the server has gone. */
static size_t move(Server *server, char *bytes, size_t size, int is_out) {
    DWORD moved = 0;
    if (is_out) WriteFile(server->requests, bytes, (DWORD)size, &moved, NULL);
    else ReadFile(server->replies, bytes, (DWORD)size, &moved, NULL);
    return moved;
}

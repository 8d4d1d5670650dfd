/* The server's process, on POSIX. Its standard input and output are one socket. */
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef MSG_NOSIGNAL
#define MSG_NOSIGNAL 0
#endif

extern char **environ;

typedef struct {
    pid_t process;
    int socket;
} Server;

static int start(Server *server, char **words) {
    posix_spawn_file_actions_t actions;
    int ends[2], failed;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) return 0;
    /* A second unit's server must not hold this one's socket open. */
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 1);
    failed = posix_spawnp(&server->process, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    server->socket = ends[0];
    if (failed) close(ends[0]), server->process = 0;
    return !failed;
}

static void stop(Server *server) {
    if (!server->process) return;
    shutdown(server->socket, SHUT_RDWR);
    close(server->socket);
    while (waitpid(server->process, NULL, 0) < 0 && errno == EINTR) {}
    server->process = 0;
}

/* Gives how many bytes were moved: 0 if the server has gone. */
static size_t move(Server *server, char *bytes, size_t size, int is_out) {
    ssize_t moved;
    do moved = is_out ? send(server->socket, bytes, size, MSG_NOSIGNAL)
                      : recv(server->socket, bytes, size, 0);
    while (moved < 0 && errno == EINTR);
    return moved > 0 ? (size_t)moved : 0;
}

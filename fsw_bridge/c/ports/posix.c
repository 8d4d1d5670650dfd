/* The client's port to a POSIX machine. It reaches the testbed at NEOHIL_ADDRESS, which may be
 * udp://, tcp://, serial://, or ZeroMQ's ipc:// or zmq://. A host is given by its IPv4 number. */

#define _DEFAULT_SOURCE

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "host.h"

static int descriptor = -1;

static void prepare(void)
{
    signal(SIGPIPE, SIG_IGN);
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static long take(int wait_ms)
{
    struct pollfd readable = {descriptor, POLLIN, 0};
    if (poll(&readable, 1, wait_ms) <= 0) {
        /* Only by sending can we learn that the testbed's port has closed, or it of ours. */
        bool refused = is_udp && send(descriptor, "", 0, 0) < 0 && errno == ECONNREFUSED;
        return refused && has_heard ? -1 : 0;
    }
    ssize_t size = read(descriptor, buffer, sizeof buffer);
    if (size < 0 && (errno == EINTR || errno == EAGAIN))
        return 0;
    if (size < 0 && is_udp && !has_heard)
        return poll(NULL, 0, RETRY_MS), 0;
    return size < 0 || (size == 0 && !is_udp) ? -1 : (long)size;
}

static bool write_all(const uint8_t *head, size_t head_size, const uint8_t *bytes, size_t size)
{
    struct iovec parts[2] = {{(void *)head, head_size}, {(void *)bytes, size}};
    while (parts[0].iov_len + parts[1].iov_len) {
        ssize_t written = writev(descriptor, parts, 2);
        if (written < 0 && errno != EINTR)
            return is_udp && !has_heard;
        for (int i = 0; i < 2 && written > 0; i++) {
            size_t part = (size_t)written < parts[i].iov_len ? (size_t)written : parts[i].iov_len;
            parts[i].iov_base = (uint8_t *)parts[i].iov_base + part;
            parts[i].iov_len -= part;
            written -= (ssize_t)part;
        }
    }
    return true;
}

static const char *open_serial(const char *address, const char *path)
{
    static const struct { long baud; speed_t speed; } speeds[] = {
        {9600, B9600}, {19200, B19200}, {38400, B38400}, {57600, B57600}, {115200, B115200},
        {230400, B230400},
#ifdef B3000000
        {460800, B460800}, {921600, B921600}, {1000000, B1000000}, {2000000, B2000000},
        {3000000, B3000000},
#endif
    };
    struct termios line;
    for (int waited = 0; (descriptor = open(path, O_RDWR | O_NOCTTY)) < 0; waited += RETRY_MS) {
        if (errno != ENOENT || waited > PATIENCE_MS)
            return strerror(errno);
        poll(NULL, 0, RETRY_MS);
    }
    if (tcgetattr(descriptor, &line))
        return "NEOHIL_ADDRESS is not a serial port";
    cfmakeraw(&line);
    const char *device = ttyname(descriptor);
    if (!device || strncmp(device, "/dev/pts/", 9)) { /* A pseudo-terminal has no bits. */
        size_t i = 0, count = sizeof speeds / sizeof *speeds;
        while (i < count && speeds[i].baud != setting(address, "baud=", 921600))
            i++;
        if (i == count)
            return "this port has no such baud rate";
        cfsetspeed(&line, speeds[i].speed);
        line.c_cflag &= ~(tcflag_t)(CSTOPB | PARODD | CRTSCTS);
        line.c_cflag |= CLOCAL | CREAD | (setting(address, "stop_bits=", 1) == 2 ? CSTOPB : 0);
        line.c_cflag |= strstr(address, "parity=even") ? PARENB : 0;
        line.c_cflag |= strstr(address, "parity=odd") ? PARENB | PARODD : 0;
    }
    return tcsetattr(descriptor, TCSAFLUSH, &line) ? strerror(errno) : NULL;
}

static const char *call(const struct sockaddr *place, socklen_t size)
{
    for (int waited = 0; waited <= PATIENCE_MS; waited += RETRY_MS) {
        int on = 1, room = 4 << 20;
        descriptor = socket(place->sa_family, is_udp ? SOCK_DGRAM : SOCK_STREAM, 0);
        if (connect(descriptor, place, size) == 0) {
            if (is_udp)
                setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
            else
                setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
            return NULL;
        }
        close(descriptor);
        poll(NULL, 0, RETRY_MS);
    }
    return "no testbed listens at NEOHIL_ADDRESS";
}

static const char *call_path(const char *path)
{
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof local.sun_path)
        return "the path in NEOHIL_ADDRESS is too long";
    strcpy(local.sun_path, path);
    return call((struct sockaddr *)&local, sizeof local);
}

int64_t neohil_port_clock_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint32_t neohil_port_work(void)
{
    return (uint32_t)read_clock(CLOCK_THREAD_CPUTIME_ID);
}

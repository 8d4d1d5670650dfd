/* The client's port to Windows; link it with -lws2_32. It reaches the testbed at NEOHIL_ADDRESS,
 * which may be udp://, tcp://, serial:// or ZeroMQ's zmq://. A host is given by its IPv4 number. */

#ifndef _WIN32_WINNT
#define _WIN32_WINNT 0x0600 /* Older compilers would hide WSAPoll. */
#endif

#include <winsock2.h>
#include <ws2tcpip.h>

#include "host.h"

static SOCKET connection;
static HANDLE serial_port;

static void prepare(void)
{
    WSADATA unused;
    WSAStartup(MAKEWORD(2, 2), &unused);
    /* The testbed hears us through a pipe, and would else hear each line long after its step. */
    setvbuf(stdout, NULL, _IONBF, 0);
    setvbuf(stderr, NULL, _IONBF, 0);
}

static long take_from_serial(int wait_ms)
{
    /* So set, a read gives what has come, or else waits for the first byte. */
    COMMTIMEOUTS limits = {MAXDWORD, wait_ms ? MAXDWORD : 0, (DWORD)wait_ms, 0, 0};
    DWORD size;
    if (wait_ms < 0)
        limits.ReadTotalTimeoutConstant = PATIENCE_MS;
    SetCommTimeouts(serial_port, &limits);
    return ReadFile(serial_port, buffer, sizeof buffer, &size, NULL) ? (long)size : -1;
}

static long take(int wait_ms)
{
    if (serial_port)
        return take_from_serial(wait_ms);
    WSAPOLLFD readable = {connection, POLLIN, 0};
    if (WSAPoll(&readable, 1, wait_ms) <= 0) {
        if (is_udp) /* Only by sending can we learn that the testbed's port has closed. */
            send(connection, "", 0, 0);
        return 0;
    }
    int size = recv(connection, (char *)buffer, sizeof buffer, 0);
    if (size < 0 && is_udp && !has_heard)
        return Sleep(RETRY_MS), 0;
    return size < 0 || (size == 0 && !is_udp) ? -1 : size;
}

static bool write_all(const uint8_t *head, size_t head_size, const uint8_t *bytes, size_t size)
{
    WSABUF parts[2] = {{(ULONG)head_size, (char *)head}, {(ULONG)size, (char *)bytes}};
    DWORD written;
    if (serial_port)
        return WriteFile(serial_port, bytes, (DWORD)size, &written, NULL) && written == size;
    return !WSASend(connection, parts, 2, &written, 0, NULL, NULL) || (is_udp && !has_heard);
}

static const char *open_serial(const char *address, const char *path)
{
    char device[MAX_PATH];
    snprintf(device, sizeof device, "%s%.200s", path[0] == '\\' ? "" : "\\\\.\\", path);
    HANDLE port = CreateFileA(device, GENERIC_READ | GENERIC_WRITE, 0, NULL, OPEN_EXISTING, 0, NULL);
    if (port == INVALID_HANDLE_VALUE)
        return "there is no such port, or another program has it open";
    DCB line = {.DCBlength = sizeof line, .fBinary = TRUE, .ByteSize = 8};
    line.fDtrControl = DTR_CONTROL_ENABLE;
    line.fRtsControl = RTS_CONTROL_ENABLE;
    line.XonChar = 0x11, line.XoffChar = 0x13; /* Unused, but Windows refuses two that are equal. */
    line.BaudRate = (DWORD)setting(address, "baud=", 921600);
    line.StopBits = setting(address, "stop_bits=", 1) == 2 ? TWOSTOPBITS : ONESTOPBIT;
    line.Parity = strstr(address, "parity=even") ? EVENPARITY : NOPARITY;
    line.Parity = strstr(address, "parity=odd") ? ODDPARITY : line.Parity;
    if (!SetCommState(port, &line))
        return CloseHandle(port), "this port refuses that baud rate, or is not a serial port";
    PurgeComm(port, PURGE_RXCLEAR);
    serial_port = port;
    return NULL;
}

static const char *call(const struct sockaddr *place, socklen_t size)
{
    for (ULONGLONG end = GetTickCount64() + PATIENCE_MS; GetTickCount64() < end; Sleep(RETRY_MS)) {
        int on = 1, room = 4 << 20;
        connection = socket(place->sa_family, is_udp ? SOCK_DGRAM : SOCK_STREAM, 0);
        if (connect(connection, place, size) == 0) {
            if (is_udp)
                setsockopt(connection, SOL_SOCKET, SO_RCVBUF, (char *)&room, sizeof room);
            else
                setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, (char *)&on, sizeof on);
            return NULL;
        }
        closesocket(connection);
    }
    return "no testbed listens at NEOHIL_ADDRESS";
}

static const char *call_path(const char *path)
{
    (void)path;
    return "ZeroMQ has no ipc paths on Windows; use zmq://";
}

int64_t neohil_port_clock_ns(void)
{
    LARGE_INTEGER now, rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    int64_t seconds = now.QuadPart / rate.QuadPart, rest = now.QuadPart % rate.QuadPart;
    return seconds * 1000000000 + rest * 1000000000 / rate.QuadPart;
}

/* By the wall clock, for Windows counts a thread's own time only in ticks of 15.6 ms. */
uint32_t neohil_port_work(void)
{
    return (uint32_t)neohil_port_clock_ns();
}

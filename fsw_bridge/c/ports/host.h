/* What the ports to POSIX and to Windows share. Each includes this once, after its socket headers,
 * and defines the functions that are declared below. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "neohil_port.h"

#define PATIENCE_MS 30000
#define RETRY_MS 20
#define ZMTP_LONG 2u
#define ZMTP_COMMAND 4u

const char neohil_port_measure[] = "measured";

static bool is_open, is_udp, is_zeromq, has_heard;
static uint8_t buffer[1 << 16];
static size_t buffered, next;
static uint64_t left_of_message;

/* Reads into the buffer. Gives 0 if nothing came in time, and -1 if the far end has gone. */
static long take(int wait_ms);
static bool write_all(const uint8_t *head, size_t head_size, const uint8_t *bytes, size_t size);
/* These give NULL, or what went wrong. */
static const char *open_serial(const char *address, const char *path);
static const char *call_path(const char *path);
static const char *call(const struct sockaddr *place, socklen_t size);
static void prepare(void);

/* As `take`, but first gives the bytes that wait in the buffer. */
static long fill(int wait_ms)
{
    if (next < buffered)
        return (long)(buffered - next);
    long size = take(wait_ms);
    if (size > 0) {
        has_heard = true;
        next = 0;
        buffered = (size_t)size;
    }
    return size;
}

/* Reads a big-endian number, of which a size above 8 keeps the end. */
static bool read_number(uint64_t size, uint64_t *value)
{
    for (*value = 0; size; size--) {
        long waiting;
        while ((waiting = fill(-1)) == 0) {
        }
        if (waiting < 0)
            return false;
        *value = *value << 8 | buffer[next++];
    }
    return true;
}

/* ZMTP 3.0 (rfc.zeromq.org/spec/23), as far as a DEALER with no security needs it. */

static bool begin_zeromq_frame(void)
{
    uint64_t flags, skipped;
    if (!read_number(1, &flags) || !read_number(flags & ZMTP_LONG ? 8 : 1, &left_of_message))
        return false;
    if (!(flags & ZMTP_COMMAND))
        return true;
    uint64_t size = left_of_message;
    left_of_message = 0;
    return read_number(size, &skipped);
}

static bool greet_zeromq(void)
{
    static const uint8_t greeting[64] = {0xFF, [9] = 0x7F, 3, 0, 'N', 'U', 'L', 'L'};
    static const uint8_t ready[] = "\4\34\5READY\13Socket-Type\0\0\0\6DEALER";
    uint64_t skipped;
    return write_all(NULL, 0, greeting, sizeof greeting) && read_number(sizeof greeting, &skipped)
        && write_all(NULL, 0, ready, sizeof ready - 1) && begin_zeromq_frame()
        && neohil_port_write(ready, 0); /* A ROUTER can send only to those who have spoken. */
}

static long setting(const char *address, const char *key, long otherwise)
{
    const char *query = strchr(address, '?'), *found = query ? strstr(query, key) : NULL;
    return found ? atol(found + strlen(key)) : otherwise;
}

static const char *reach(const char *address)
{
    char scheme[8], place[4096], host[16];
    unsigned short port;
    if (!address || sscanf(address, "%7[a-z]://%4095[^?]", scheme, place) != 2)
        return "set NEOHIL_ADDRESS to the address that the run printed";
    is_udp = !strcmp(scheme, "udp");
    is_zeromq = !strcmp(scheme, "ipc") || !strcmp(scheme, "zmq");
    if (!strcmp(scheme, "serial"))
        return open_serial(address, place);
    if (!strcmp(scheme, "ipc"))
        return call_path(place);
    struct sockaddr_in testbed = {.sin_family = AF_INET};
    if (sscanf(place, "%15[0-9.]:%hu", host, &port) != 2
        || inet_pton(AF_INET, host, &testbed.sin_addr) != 1)
        return "NEOHIL_ADDRESS needs an IPv4 number and a port, as udp://127.0.0.1:5000";
    testbed.sin_port = htons(port);
    return call((struct sockaddr *)&testbed, sizeof testbed);
}

const char *neohil_port_open(void)
{
    if (is_open)
        return NULL;
    prepare();
    const char *problem = reach(getenv("NEOHIL_ADDRESS"));
    if (!problem && is_zeromq && !greet_zeromq())
        problem = "the testbed does not speak plain ZeroMQ";
    is_open = !problem;
    return problem;
}

long neohil_port_read(uint8_t *bytes, size_t capacity, uint32_t wait_ms)
{
    long waiting = fill((int)wait_ms);
    if (waiting > 0 && is_zeromq && left_of_message == 0) {
        if (!begin_zeromq_frame())
            return -1;
        waiting = (long)(buffered - next);
    }
    if (waiting <= 0)
        return waiting;
    size_t size = (size_t)waiting < capacity ? (size_t)waiting : capacity;
    if (is_zeromq) {
        size = left_of_message < size ? (size_t)left_of_message : size;
        left_of_message -= size;
    }
    memcpy(bytes, buffer + next, size);
    next += size;
    return (long)size;
}

bool neohil_port_write(const uint8_t *bytes, size_t size)
{
    uint8_t head[9] = {ZMTP_LONG};
    for (int i = 0; i < 8; i++)
        head[8 - i] = (uint8_t)((uint64_t)size >> 8 * i);
    return write_all(head, is_zeromq ? sizeof head : 0, bytes, size);
}

void neohil_port_complain(const char *text)
{
    fprintf(stderr, "flight software: %s\n", text);
}

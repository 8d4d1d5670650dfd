#include "neohil_wire.h"

#define SECOND 1000000000u
#define COMMAND_BIT 0x1000u
#define SYNC_WORD 0x1ACFFC1Du
#define PRIMARY_SIZE 6u
#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { SLIP_END = 0xC0, SLIP_ESCAPE = 0xDB, SLIP_ESCAPED_END = 0xDC, SLIP_ESCAPED_ESCAPE = 0xDD };

uint64_t neohil_get(const uint8_t *bytes, size_t size, bool little_endian)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[little_endian ? size - 1 - i : i];
    return value;
}

void neohil_put(uint8_t *bytes, size_t size, bool little_endian, uint64_t value)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        bytes[little_endian ? i : size - 1 - i] = (uint8_t)value;
}

/* Goes on from the CRC of the bytes before. `first_crc` is that of none. */
static uint32_t crc_of(const neohil_wire *wire, uint32_t crc, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (wire->crc_size == 2) {
            uint32_t x = (crc >> 8 ^ bytes[i]) & 0xFF;
            x ^= x >> 4;
            crc = (crc << 8 ^ x << 12 ^ x << 5 ^ x) & 0xFFFF;
        } else {
            crc = ~crc ^ bytes[i];
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (0xEDB88320u & (0u - (crc & 1)));
            crc = ~crc;
        }
    }
    return crc;
}

uint32_t neohil_crc32(const uint8_t *bytes, size_t size)
{
    static const neohil_wire wide = {.crc_size = 4};
    return crc_of(&wide, 0, bytes, size);
}

static uint32_t first_crc(const neohil_wire *wire)
{
    return wire->crc_size == 2 ? 0xFFFF : 0;
}

static uint8_t xor_of(uint8_t sum, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sum ^= bytes[i];
    return sum;
}

static size_t header_size(const neohil_wire *wire, uint32_t id)
{
    return !wire->cfs ? 14 : id & COMMAND_BIT ? 8 : 16;
}

static size_t stated_size(const uint8_t *packet)
{
    return (size_t)neohil_get(packet + 4, 2, false) + 7;
}

static bool unpack(const neohil_wire *wire, const uint8_t *bytes, size_t size,
                   neohil_packet *packet)
{
    if (size < PRIMARY_SIZE || size != stated_size(bytes))
        return false;
    packet->id = (uint32_t)neohil_get(bytes, 2, false);
    size_t header = header_size(wire, packet->id), body = size - wire->crc_size;
    if (size < header + wire->crc_size)
        return false;
    if (wire->crc_size
        && crc_of(wire, first_crc(wire), bytes, body)
               != neohil_get(bytes + body, size - body, false))
        return false;
    packet->sequence = (uint16_t)neohil_get(bytes + 2, 2, false);
    packet->payload = bytes + header;
    packet->size = body - header;
    if (wire->cfs && packet->id & COMMAND_BIT) {
        packet->id |= (uint32_t)bytes[6] << 16;
        packet->t_ns = 0;
        return xor_of(0, bytes, body) == 0xFF;
    }
    unsigned bits = wire->cfs ? 16 : 32;
    uint64_t fraction = neohil_get(bytes + 10, bits / 8, false) * SECOND + (1u << (bits - 1));
    uint64_t ns = neohil_get(bytes + 6, 4, false) * SECOND + (fraction >> bits);
    packet->t_ns = (int64_t)ns - wire->start_ns;
    return true;
}

static void keep(neohil_parser *parser, uint8_t byte)
{
    if (parser->size < sizeof parser->bytes)
        parser->bytes[parser->size] = byte;
    parser->size++;
}

static bool end_frame(const neohil_wire *wire, neohil_parser *parser, neohil_packet *packet)
{
    size_t size = parser->size;
    bool intact = size <= sizeof parser->bytes && unpack(wire, parser->bytes, size, packet);
    parser->damaged += size && !intact;
    parser->size = parser->left = 0;
    parser->flag = false;
    return intact;
}

static void forget_start(neohil_parser *parser, size_t index)
{
    parser->damaged++;
    parser->start_count--;
    for (size_t i = index; i < parser->start_count; i++)
        parser->starts[i] = parser->starts[i + 1];
    size_t unwanted = parser->start_count ? parser->starts[0] : parser->size;
    parser->size -= unwanted;
    for (size_t i = 0; i < parser->size; i++)
        parser->bytes[i] = parser->bytes[i + unwanted];
    for (size_t i = 0; i < parser->start_count; i++)
        parser->starts[i] -= unwanted;
}

/* A sync word may lie inside a packet, so each is followed until one proves right; with no CRC to
 * tell, it always begins a frame. `recent` outlives a packet, since one that lost bytes may have
 * made up its length from the next sync word. */
static bool parse_synced(const neohil_wire *wire, neohil_parser *parser, uint8_t byte,
                         neohil_packet *packet)
{
    parser->recent = parser->recent << 8 | byte;
    if (parser->recent == SYNC_WORD && !wire->crc_size && parser->start_count)
        forget_start(parser, 0);
    if (parser->start_count)
        keep(parser, byte);
    for (size_t i = 0; i < parser->start_count;) {
        const uint8_t *start = parser->bytes + parser->starts[i];
        size_t size = parser->size - parser->starts[i];
        if (size < PRIMARY_SIZE
            || (size < stated_size(start) && stated_size(start) <= NEOHIL_LARGEST_PACKET)) {
            i++;
        } else if (unpack(wire, start, size, packet)) {
            parser->damaged += (uint32_t)i;
            parser->size = parser->start_count = 0;
            return true;
        } else {
            forget_start(parser, i);
        }
    }
    if (parser->recent == SYNC_WORD) {
        if (parser->start_count == COUNT(parser->starts))
            forget_start(parser, 0);
        parser->starts[parser->start_count++] = parser->size;
    }
    return false;
}

bool neohil_parse(const neohil_wire *wire, neohil_parser *parser, uint8_t byte,
                  neohil_packet *packet)
{
    switch (wire->framing) {
    case NEOHIL_FRAMING_SYNC:
        return parse_synced(wire, parser, byte, packet);
    case NEOHIL_FRAMING_SLIP:
        if (byte == SLIP_END)
            return end_frame(wire, parser, packet);
        if (parser->flag)
            keep(parser, byte == SLIP_ESCAPED_END ? SLIP_END : SLIP_ESCAPE);
        else if (byte != SLIP_ESCAPE)
            keep(parser, byte);
        parser->flag = !parser->flag && byte == SLIP_ESCAPE;
        return false;
    case NEOHIL_FRAMING_COBS:
        if (byte == 0)
            return end_frame(wire, parser, packet);
        if (parser->left) {
            parser->left--;
            keep(parser, byte);
        } else {
            if (parser->flag)
                keep(parser, 0);
            parser->left = (uint8_t)(byte - 1);
            parser->flag = byte != 0xFF;
        }
        return false;
    default:
        keep(parser, byte);
        return parser->size > PRIMARY_SIZE && parser->size == stated_size(parser->bytes)
            && end_frame(wire, parser, packet);
    }
}

typedef struct {
    neohil_framing framing;
    uint8_t *next, *cobs_code;
} writer;

static void begin_cobs_block(writer *out)
{
    out->cobs_code = out->next++;
    *out->cobs_code = 1;
}

static void write_bytes(writer *out, const uint8_t *bytes, size_t size)
{
    for (const uint8_t *byte = bytes; byte < bytes + size; byte++) {
        if (out->framing == NEOHIL_FRAMING_COBS) {
            if (*out->cobs_code == 0xFF)
                begin_cobs_block(out);
            if (*byte == 0) {
                begin_cobs_block(out);
                continue;
            }
            ++*out->cobs_code;
        } else if (out->framing == NEOHIL_FRAMING_SLIP
                   && (*byte == SLIP_END || *byte == SLIP_ESCAPE)) {
            *out->next++ = SLIP_ESCAPE;
            *out->next++ = *byte == SLIP_END ? SLIP_ESCAPED_END : SLIP_ESCAPED_ESCAPE;
            continue;
        }
        *out->next++ = *byte;
    }
}

static void write_delimiter(writer *out)
{
    if (out->framing == NEOHIL_FRAMING_SLIP || out->framing == NEOHIL_FRAMING_COBS)
        *out->next++ = out->framing == NEOHIL_FRAMING_SLIP ? SLIP_END : 0;
}

size_t neohil_frame(const neohil_wire *wire, const neohil_packet *packet, uint8_t *frame)
{
    uint8_t header[16] = {0}, trailer[4];
    size_t size = header_size(wire, packet->id);
    neohil_put(header, 2, false, packet->id);
    neohil_put(header + 2, 2, false, packet->sequence);
    neohil_put(header + 4, 2, false, size + packet->size + wire->crc_size - 7);
    if (wire->cfs && packet->id & COMMAND_BIT) {
        header[6] = (uint8_t)(packet->id >> 16);
        header[7] = xor_of(xor_of(0xFF, header, size), packet->payload, packet->size);
    } else {
        unsigned bits = wire->cfs ? 16 : 32;
        uint64_t ns = (uint64_t)(packet->t_ns + wire->start_ns);
        uint64_t stamp = (ns / SECOND << bits) + ((ns % SECOND << bits) + SECOND / 2) / SECOND;
        neohil_put(header + 6, 4 + bits / 8, false, stamp);
    }
    if (wire->crc_size) {
        uint32_t crc = crc_of(wire, first_crc(wire), header, size);
        neohil_put(trailer, wire->crc_size, false,
                   crc_of(wire, crc, packet->payload, packet->size));
    }

    writer out = {wire->framing, frame, NULL};
    write_delimiter(&out);
    if (wire->framing == NEOHIL_FRAMING_COBS)
        begin_cobs_block(&out);
    if (wire->framing == NEOHIL_FRAMING_SYNC) {
        neohil_put(out.next, 4, false, SYNC_WORD);
        out.next += 4;
    }
    write_bytes(&out, header, size);
    write_bytes(&out, packet->payload, packet->size);
    write_bytes(&out, trailer, wire->crc_size);
    write_delimiter(&out);
    return (size_t)(out.next - frame);
}

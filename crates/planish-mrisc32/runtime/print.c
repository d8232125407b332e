/* The standard streams, which are not buffered, and the `printf` family without `%a`, `%n` and wide characters. */
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

size_t fwrite(const void *data, size_t size, size_t count, FILE *stream) {
    size_t done = 0;
    for (int written; done < size * count; done += written)
        if ((written = HOST(HOST_WRITE)((uintptr_t)stream, (uintptr_t)data + done, size * count - done)) <= 0) break;
    return size ? done / size : 0;
}

int fputc(int byte, FILE *stream) { return fwrite(&(char){byte}, 1, 1, stream) ? (unsigned char)byte : EOF; }
int fputs(const char *text, FILE *stream) { return !*text || fwrite(text, strlen(text), 1, stream) ? 0 : EOF; }
int putchar(int byte) { return fputc(byte, stdout); }
int puts(const char *text) { return fputs(text, stdout) == EOF ? EOF : putchar('\n'); }
int getchar(void) { return HOST(HOST_GETCHAR)(0, 0, 0); }
int fflush(FILE *stream) { return 0; }

/* Text goes to `buffer`, and whenever that is full on to `stream`, if there is one. */
typedef struct { char *buffer; size_t room, used, total; FILE *stream; } Sink;
typedef struct { int width, precision; bool is_left, pads_with_zeroes, is_alternate; const char *plus; } Layout;

static void put(Sink *sink, char byte, int count) {
    for (; count > 0; count--, sink->total++) {
        if (sink->used == sink->room && sink->stream) fwrite(sink->buffer, 1, sink->used, sink->stream), sink->used = 0;
        if (sink->used < sink->room) sink->buffer[sink->used++] = byte;
    }
}

static void put_text(Sink *sink, const char *text, int length) {
    for (int at = 0; at < length; at++) put(sink, text[at], 1);
}

/* Starts a field that will have `length` bytes after its prefix. Gives how many spaces must follow it. */
static int open_field(Sink *sink, const Layout *layout, const char *prefix, int length) {
    int spare = layout->width - length - (int)strlen(prefix);
    put(sink, ' ', layout->is_left || layout->pads_with_zeroes ? 0 : spare);
    put_text(sink, prefix, strlen(prefix));
    put(sink, '0', !layout->is_left && layout->pads_with_zeroes ? spare : 0);
    return layout->is_left ? spare : 0;
}

static void put_field(Sink *sink, const Layout *layout, const char *prefix, int zeroes, const char *text, int length) {
    int after = open_field(sink, layout, prefix, length + zeroes);
    put(sink, '0', zeroes), put_text(sink, text, length), put(sink, ' ', after);
}

static void put_integer(Sink *sink, Layout layout, const char *prefix, uint64_t value, char kind) {
    char text[22], *end = text + sizeof text, *at = end;
    unsigned base = kind == 'o' ? 8 : (kind | 32) == 'x' ? 16 : 10;
    if (layout.is_alternate && base == 16 && value) prefix = kind == 'X' ? "0X" : "0x";
    for (; value; value /= base) *--at = (kind == 'X' ? "0123456789ABCDEF" : "0123456789abcdef")[value % base];
    int zeroes = (layout.precision < 0 ? 1 : layout.precision) - (end - at);
    layout.pads_with_zeroes &= layout.precision < 0;
    put_field(sink, &layout, prefix, zeroes > 0 ? zeroes : layout.is_alternate && base == 8, at, end - at);
}

/* The exact decimal digits of a double. `digits[UNITS]` is the last before the point. */
enum { UNITS = 310, DIGITS = UNITS + 1076 };
typedef struct { char digits[DIGITS]; int first, end; } Decimal;

static void scale(Decimal *number, int exponent) {
    for (int step; exponent > 0; exponent -= step) {
        step = exponent < 24 ? exponent : 24;
        for (int at = number->end - 1, carry = 0; at >= number->first || carry; at--) {
            carry += number->digits[at] << step, number->digits[at] = carry % 10, carry /= 10;
            if (at < number->first) number->first = at;
        }
    }
    for (int step; exponent < 0; exponent += step) {
        step = exponent > -24 ? -exponent : 24;
        for (int at = number->first, rest = 0; at < number->end || rest; at++) {
            rest = 10 * rest + number->digits[at], number->digits[at] = rest >> step, rest &= (1 << step) - 1;
            if (at >= number->end) number->end = at + 1;
        }
    }
}

static void trim(Decimal *number) {
    while (number->end > number->first && !number->digits[number->end - 1]) number->end--;
    while (number->first < number->end && !number->digits[number->first]) number->first++;
    if (number->first == number->end) number->first = number->end = UNITS;
}

/* Rounds to nearest even, so that `last` is the last digit. */
static void round_at(Decimal *number, int last) {
    if (last + 1 >= number->end) return;
    char *digits = number->digits, next = digits[last + 1];
    bool goes_up = next > 5 || (next == 5 && (number->end > last + 2 || digits[last] % 2));
    memset(digits + last + 1, 0, number->end - last - 1);
    for (; goes_up; last--) goes_up = !(digits[last] = (digits[last] + 1) % 10);
    if (last + 1 < number->first) number->first = last + 1;
    trim(number);
}

static void put_double(Sink *sink, Layout layout, double value, char kind) {
    Number parts = parts_of(value);
    const char *sign = parts.is_negative ? "-" : layout.plus;
    if (is_nan(value) || is_infinite(value)) {
        layout.pads_with_zeroes = false;
        return put_field(sink, &layout, sign, 0, &"infINFnanNAN"[6 * is_nan(value) + 3 * (kind < 'a')], 3);
    }
    Decimal number = {.first = UNITS + 1, .end = UNITS + 1};
    for (uint64_t rest = parts.digits; rest; rest /= 10) number.digits[--number.first] = rest % 10;
    scale(&number, parts.digits ? parts.exponent : 0), trim(&number);
    int precision = layout.precision < 0 ? 6 : layout.precision, style = kind | 32;
    precision -= style == 'g' && precision > 0;
    round_at(&number, (style == 'f' ? UNITS : number.first) + (precision < DIGITS ? precision : DIGITS));
    int exponent = UNITS - number.first;
    bool has_exponent = style == 'e' || (style == 'g' && (exponent < -4 || exponent > precision));
    int units = has_exponent ? number.first : UNITS, start = number.first < units ? number.first : units;
    if (style == 'g') precision = layout.is_alternate ? precision + number.first - units : number.end - 1 - units;
    if (precision < 0) precision = 0;
    bool has_point = precision || layout.is_alternate;
    int exponent_length = !has_exponent ? 0 : abs(exponent) < 100 ? 4 : 5;
    int after = open_field(sink, &layout, sign, units - start + 1 + has_point + precision + exponent_length);
    for (int at = start; at - units <= precision; at++) {
        put(sink, '0' + (at < DIGITS ? number.digits[at] : 0), 1);
        put(sink, '.', at == units && has_point);
    }
    if (has_exponent) {
        put(sink, kind < 'a' ? 'E' : 'e', 1);
        put_integer(sink, (Layout){.precision = 2}, exponent < 0 ? "-" : "+", abs(exponent), 'd');
    }
    put(sink, ' ', after);
}

static int take_number(const char **format, va_list *arguments) {
    int number = 0;
    if (**format == '*') return ++*format, va_arg(*arguments, int);
    while (**format >= '0' && **format <= '9') number = 10 * number + *(*format)++ - '0';
    return number;
}

static int put_formatted(Sink *sink, const char *format, va_list arguments) {
    while (*format) {
        if (*format++ != '%') {
            put(sink, format[-1], 1);
            continue;
        }
        Layout layout = {.precision = -1, .plus = ""};
        for (; memchr("-0#+ ", *format, 5); format++) {
            layout.is_left |= *format == '-', layout.pads_with_zeroes |= *format == '0', layout.is_alternate |= *format == '#';
            layout.plus = *format == '+' ? "+" : *format == ' ' && !*layout.plus ? " " : layout.plus;
        }
        if ((layout.width = take_number(&format, &arguments)) < 0) layout.is_left = true, layout.width *= -1;
        if (*format == '.') format++, layout.precision = take_number(&format, &arguments);
        int bits = 32;
        for (; memchr("hljztL", *format, 6); format++)
            bits = *format == 'h' ? bits / 2 : *format == 'j' || (*format == 'l' && format[-1] == 'l') ? 64 : bits;
        char kind = *format++;
        if (memchr("diuoxXp", kind, 7)) {
            uint64_t high = (bits == 64 ? va_arg(arguments, uint64_t) : va_arg(arguments, uint32_t)) << (64 - bits);
            int64_t value = (int64_t)high >> (64 - bits);
            layout.is_alternate |= kind == 'p';
            if (kind == 'd' || kind == 'i') put_integer(sink, layout, value < 0 ? "-" : layout.plus, magnitude(value), kind);
            else put_integer(sink, layout, "", high >> (64 - bits), kind == 'p' ? 'x' : kind);
        } else if (memchr("fFeEgG", kind, 6)) {
            put_double(sink, layout, va_arg(arguments, double), kind);
        } else if (kind == 's') {
            const char *text = va_arg(arguments, const char *), *end = memchr(text, 0, layout.precision);
            put_field(sink, &layout, "", 0, text, end ? end - text : layout.precision);
        } else if (kind == 'c' || kind == '%') {
            put_field(sink, &layout, "", 0, &(char){kind == 'c' ? va_arg(arguments, int) : '%'}, 1);
        } else {
            return -1;
        }
    }
    return sink->total;
}

int vfprintf(FILE *stream, const char *format, va_list arguments) {
    char buffer[128];
    Sink sink = {buffer, sizeof buffer, .stream = stream};
    int total = put_formatted(&sink, format, arguments);
    return fwrite(buffer, 1, sink.used, stream) == sink.used ? total : -1;
}

int vsnprintf(char *buffer, size_t size, const char *format, va_list arguments) {
    Sink sink = {buffer, size - (size != 0)};
    int total = put_formatted(&sink, format, arguments);
    if (size) buffer[sink.used] = 0;
    return total;
}

#define FORWARD(call) va_list arguments; va_start(arguments, format); int total = call; va_end(arguments); return total

int vprintf(const char *format, va_list arguments) { return vfprintf(stdout, format, arguments); }
int printf(const char *format, ...) { FORWARD(vfprintf(stdout, format, arguments)); }
int fprintf(FILE *stream, const char *format, ...) { FORWARD(vfprintf(stream, format, arguments)); }
int sprintf(char *buffer, const char *format, ...) { FORWARD(vsnprintf(buffer, SIZE_MAX, format, arguments)); }
int snprintf(char *buffer, size_t size, const char *format, ...) { FORWARD(vsnprintf(buffer, size, format, arguments)); }

void __assertion_failed(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: the assertion `%s` failed\n", file, line, condition);
    abort();
}

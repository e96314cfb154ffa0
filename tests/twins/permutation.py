"""The permutation of cpp/order in plain Python."""

MASK = 2**64 - 1
GAMMA = 0x9E3779B97F4A7C15


def mix(bits):
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & MASK
    return bits ^ bits >> 31


def derive(key, number):
    return mix(mix(key + GAMMA & MASK) + GAMMA * (number + 2) & MASK)


def stream(key):
    while True:
        key = key + GAMMA & MASK
        yield mix(key)


def scramble(half, key):
    bits = (half ^ key) * 0xBF58476D1CE4E5B9 & MASK
    return ((bits ^ bits >> 32) * 0x94D049BB133111EB & MASK) >> 32


def image(position, size, key):
    random = stream(key)
    if size <= 256:
        table = list(range(size))
        for left in range(size, 1, -1):
            other = next(random) * left >> 64
            table[left - 1], table[other] = table[other], table[left - 1]
        return table[position]
    low_bits = (size - 1).bit_length() // 2
    lows = 1 << low_bits
    highs = -(-size // lows)
    rounds = 6 if low_bits >= 9 else 8 if low_bits >= 6 else 12
    keys = [(next(random), next(random)) for _ in range(rounds // 2)]
    while True:
        high, low = divmod(position, lows)
        for for_high, for_low in keys:
            high = (high + (scramble(low, for_high) * highs >> 32)) % highs
            low = (low + scramble(high, for_low)) % lows
        position = high * lows + low
        if position < size:
            return position

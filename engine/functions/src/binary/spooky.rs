//! The first 64 bits of Bob Jenkins's SpookyHash V2, with a seed of zero.

const FILLER: u64 = 0xdead_beef_dead_beef;
const BLOCK_BYTES: usize = 96;

pub(super) fn hash(bytes: &[u8]) -> u64 {
    if bytes.len() < 2 * BLOCK_BYTES { short(bytes) } else { long(bytes) }
}

/// Little-endian words, filled up with zeros.
fn words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    let mut words = [0; N];
    for (word, bytes) in words.iter_mut().zip(bytes.chunks(8)) {
        let mut padded = [0; 8];
        padded[..bytes.len()].copy_from_slice(bytes);
        *word = u64::from_le_bytes(padded);
    }
    words
}

fn add(state: &mut [u64], words: &[u64]) {
    state.iter_mut().zip(words).for_each(|(state, word)| *state = state.wrapping_add(*word));
}

fn short(bytes: &[u8]) -> u64 {
    let mut state = [0, 0, FILLER, FILLER];
    let (halves, tail) = bytes.as_chunks::<16>();
    for pair in halves.chunks(2) {
        let data = words::<4>(pair.as_flattened());
        add(&mut state[2..], &data[..2]);
        for (step, turn) in [50, 52, 30, 41, 54, 48, 38, 37, 62, 34, 5, 36].into_iter().enumerate() {
            let at = |offset| (step + offset) % 4;
            state[at(2)] = state[at(2)].rotate_left(turn).wrapping_add(state[at(3)]);
            state[at(0)] ^= state[at(2)];
        }
        add(&mut state[..2], &data[2..]);
    }
    add(&mut state[3..], &[(bytes.len() as u64) << 56]);
    add(&mut state[2..], &if tail.is_empty() { [FILLER; 2] } else { words(tail) });
    for (step, turn) in [15, 52, 26, 51, 28, 9, 47, 54, 32, 25, 63].into_iter().enumerate() {
        let at = |offset| (step + offset) % 4;
        state[at(3)] ^= state[at(2)];
        state[at(2)] = state[at(2)].rotate_left(turn);
        state[at(3)] = state[at(3)].wrapping_add(state[at(2)]);
    }
    state[0]
}

fn long(bytes: &[u8]) -> u64 {
    let mut state: [u64; 12] = std::array::from_fn(|index| if index % 3 == 2 { FILLER } else { 0 });
    let (blocks, tail) = bytes.as_chunks::<BLOCK_BYTES>();
    for block in blocks {
        let data = words::<12>(block);
        for (step, turn) in [11, 32, 43, 31, 17, 28, 39, 57, 55, 54, 22, 46].into_iter().enumerate() {
            let at = |offset| (step + offset) % 12;
            state[step] = state[step].wrapping_add(data[step]);
            state[at(2)] ^= state[at(10)];
            state[at(11)] ^= state[step];
            state[step] = state[step].rotate_left(turn);
            state[at(11)] = state[at(11)].wrapping_add(state[at(1)]);
        }
    }
    let mut last = words::<12>(tail);
    last[11] |= (tail.len() as u64) << 56;
    add(&mut state, &last);
    for (step, turn) in [44, 15, 34, 21, 38, 33, 10, 13, 38, 53, 42, 54].into_iter().cycle().take(36).enumerate() {
        let at = |offset| (step + offset) % 12;
        state[at(11)] = state[at(11)].wrapping_add(state[at(1)]);
        state[at(2)] ^= state[at(11)];
        state[at(1)] = state[at(1)].rotate_left(turn);
    }
    state[0]
}

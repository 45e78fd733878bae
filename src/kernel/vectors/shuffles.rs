//! Tables for CPUs that move lanes only by a vector of their numbers. Each has a row for each mask.

#[repr(align(32))]
pub struct Table(pub [[u32; 8]; 256]);

/// For each lane: the set bits before the lane's, and that bit as the sign.
pub static RANKS: Table = {
    let mut table = [[0; 8]; 256];
    let mut at = 0;
    while at < 256 * 8 {
        let mask = at as u32 / 8;
        let lane = at % 8;
        table[at / 8][lane] = (mask & ((1 << lane) - 1)).count_ones() | mask >> lane << 31;
        at += 1;
    }
    Table(table)
};

/// The lanes of the set bits, in order.
pub static SET_LANES: Table = {
    let mut table = [[0; 8]; 256];
    let mut at = 0;
    while at < 256 * 8 {
        let mask = at as u32 / 8;
        let lane = at as u32 % 8;
        // The lane of an unset bit is overwritten by the next set one, or is never used.
        table[at / 8][(mask & ((1 << lane) - 1)).count_ones() as usize] = lane;
        at += 1;
    }
    Table(table)
};

impl Table {
    #[inline(always)]
    pub fn row(&self, mask: u32) -> [u32; 8] {
        self.0[mask as usize % 256]
    }
}

//! The seeds of a campaign.

use std::str::FromStr;

/// One computer's share of a campaign's seeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl Shard {
    /// Returns the seed of this shard's run `run_index`, in the campaign that starts from
    /// `first_seed`.
    ///
    /// The runs are assigned to the shards round-robin, and an odd stride gives each run its own
    /// seed, so no two shards share one. The stride is large so that campaigns with nearby first
    /// seeds do not overlap.
    pub fn derive_seed(self, first_seed: u64, run_index: u64) -> u64 {
        const STRIDE: u64 = 0xD134_2543_DE82_EF95;
        first_seed.wrapping_add(
            run_index.wrapping_mul(self.count).wrapping_add(self.index).wrapping_mul(STRIDE),
        )
    }
}

impl FromStr for Shard {
    type Err = String;

    /// Parses `I/N`. Job arrays count from 0 or from 1, so `N/N` equals `0/N`.
    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| {
            Some((index.parse::<u32>().ok()?, count.parse::<u32>().ok()?))
        });
        match numbers {
            Some((index, count)) if count > 0 && index <= count => {
                Ok(Self { index: (index % count).into(), count: count.into() })
            }
            _ => Err("a shard is I/N, such as 2/8, with N at least 1 and I at most N".into()),
        }
    }
}

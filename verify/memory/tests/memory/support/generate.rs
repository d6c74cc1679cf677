//! Random small scripts.

use std::ops::Range;

use fastrand::Rng;

use super::Script;

/// The features that a script may use besides loads, stores, updates, fences and conditions.
#[derive(Clone, Copy)]
pub struct Features {
    pub has_cells: bool,
    pub has_polls: bool,
    pub has_observations: bool,
}

impl Features {
    pub const ATOMICS: Self = Self { has_cells: false, has_polls: false, has_observations: false };
    pub const CELLS: Self = Self { has_cells: true, ..Self::ATOMICS };
    pub const POLLS: Self = Self { has_polls: true, ..Self::ATOMICS };
    pub const OBSERVATIONS: Self = Self { has_observations: true, ..Self::ATOMICS };
    pub const ALL: Self = Self { has_cells: true, has_polls: true, has_observations: true };

    /// Returns one script for each seed. `TWINSLOT_SOAK=n` multiplies the number of seeds by `n`.
    pub fn list_scripts(self, seeds: Range<u64>) -> impl Iterator<Item = Script> {
        let soak = std::env::var("TWINSLOT_SOAK").map_or(1, |n| n.parse().expect("a number"));
        (seeds.start..seeds.end * soak).map(move |seed| self.generate_script(seed))
    }

    pub fn generate_script(self, seed: u64) -> Script {
        let mut generator =
            Generator { features: self, rng: Rng::with_seed(seed), written: [0; 2], emit_count: 0 };
        let thread_count = generator.rng.u32(2..=3);
        let text: Vec<_> = (0..thread_count)
            .map(|index| generator.generate_thread(index, 6 - thread_count))
            .collect();
        Script::new(&text).with_finals(if generator.draw_one_in(3) { 2 } else { 0 })
    }
}

struct Generator {
    features: Features,
    rng: Rng,
    /// The last value written to each atomic. Distinct values identify the store that a load read.
    written: [u32; 2],
    emit_count: u8,
}

impl Generator {
    fn draw_one_in(&mut self, one_in: u32) -> bool {
        self.rng.u32(..one_in) == 0
    }

    fn pick_word(&mut self, words: &[&'static str]) -> &'static str {
        words[self.rng.u32(..words.len() as u32) as usize]
    }

    fn generate_thread(&mut self, index: u32, max_access_count: u32) -> String {
        let (mut lines, mut register_count) = (Vec::new(), 0);
        let mut location = self.rng.u32(..2) as usize;
        for access_index in 0..self.rng.u32(2..=max_access_count) {
            if access_index > 0 && self.draw_one_in(4) {
                lines.push(format!(
                    "fence {}",
                    self.pick_word(&["acq", "rel", "acqrel", "sc", "sc"])
                ));
            }
            if access_index > 0 && self.draw_one_in(5) {
                lines.push("step".into());
            }
            // Unguarded, nearly every pair of accesses to a cell would race.
            if self.features.has_cells
                && (index == 0 && access_index == 0 || register_count > 0 && self.draw_one_in(2))
            {
                let access = self.pick_word(&["read c", "write c 1", "write c 2"]);
                lines.push(self.generate_guard(register_count, 1) + access);
                register_count += u32::from(access == "read c");
            }
            // Weak outcomes need threads that alternate between the two atomics.
            location ^= usize::from(!self.draw_one_in(4));
            let (access, read_count) = self.generate_access(location, index);
            lines.push(self.generate_guard(register_count, 6) + &access);
            register_count += read_count;
            if self.features.has_observations && self.emit_count < 4 && self.draw_one_in(2) {
                self.emit_count += 1;
                let keyword = self.pick_word(&["emit", "attach", "step; emit"]);
                lines.push(format!("{keyword} {}", char::from(b'@' + self.emit_count)));
            }
        }
        lines.join("; ")
    }

    fn generate_guard(&mut self, register_count: u32, one_in: u32) -> String {
        if register_count == 0 || !self.draw_one_in(one_in) {
            return String::new();
        }
        format!("if r{} {} ", self.rng.u32(..register_count), self.rng.u32(1..=2))
    }

    /// Returns an access to the atomic `location`, and the number of registers that it fills.
    fn generate_access(&mut self, location: usize, thread: u32) -> (String, u32) {
        let (name, other) = (["x", "y"][location], ["y", "x"][location]);
        let load = self.pick_word(&["rlx", "acq"]);
        if self.features.has_polls && thread > 0 && self.draw_one_in(3) {
            let threshold = self.rng.u32(1..=self.written[location].max(1));
            return match self.rng.u32(..4) {
                0 => (format!("await {other} 0 rlx {name} {threshold} {load}"), 2),
                1 => (format!("await {name} {threshold} {load} {other} 1 rlx"), 2),
                _ => (format!("await {name} {threshold} {load}"), 1),
            };
        }
        let kind = self.rng.u32(..12);
        if kind < 5 - 2 * u32::from(thread == 0) {
            return (format!("load {name} {load}"), 1);
        }
        self.written[location] += 1;
        let value = self.written[location];
        let update = self.pick_word(&["rlx", "acq", "rel", "acqrel"]);
        match kind {
            9 => (format!("swap {name} {value} {update}"), 1),
            10 => (format!("add {name} 1 {update}"), 1),
            11 => (format!("cas {name} {} {value} {update} {load}", self.rng.u32(..value)), 1),
            _ => (format!("store {name} {value} {}", self.pick_word(&["rlx", "rel"])), 0),
        }
    }
}

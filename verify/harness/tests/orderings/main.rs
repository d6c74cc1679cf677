//! Checks `docs/orderings.md` against the source and the engines: every ordering in the
//! implementation has a row, and every scenario that a row names fails without that ordering.

mod source;

use strum::IntoEnumIterator;
use twinslot_harness::{Campaign, Engine, SiteChange, Variant, suite};
use twinslot_runtime::protocol::Site;

use self::source::{Weakening, list_weakenings, list_weakenings_in};

const PAGE: &str = include_str!("../../../../docs/orderings.md");

impl Weakening {
    fn format_row_start(&self) -> String {
        format!("| `{}` | {:?} to {:?} | ", self.location, self.from, self.to)
    }

    /// Returns the property that `scenario` violates under this weakening, if any.
    fn find_violated_property(&self, scenario: &str, engine: Engine) -> Option<String> {
        let site = Site::iter().find(|site| format!("{site:?}") == self.location)?;
        let sites = vec![(site, SiteChange::Weaken(self.from, self.to))].leak();
        let campaign =
            Campaign { variant: Variant { sites, ..Variant::SHIPPED }, ..Campaign::default() };
        let checks = suite::select_checks(&[scenario.into()], &[engine], &[]).unwrap();
        Some(campaign.run_unshrunk(&checks, |_| {}).failure?.violation.property.to_string())
    }
}

fn list_rows(text: &str) -> Vec<&str> {
    text.lines().filter(|line| line.starts_with("| `")).collect()
}

#[test]
fn every_ordering_is_documented() {
    let (mut rows, mut missing) = (list_rows(PAGE), String::new());
    for weakening in list_weakenings() {
        let start = weakening.format_row_start();
        if let Some(position) = rows.iter().position(|row| row.starts_with(&start)) {
            rows.remove(position);
        } else {
            missing += &format!("{start}\n");
        }
    }
    assert!(missing.is_empty(), "relax these, or give each a row in docs/orderings.md:\n{missing}");
    assert!(rows.is_empty(), "the source has no such orderings: {rows:#?}");
}

#[test]
fn documented_scenarios_fail_when_weakened() {
    let (shown, _) = PAGE.split_once("## Kept by argument").unwrap();
    let weakenings = list_weakenings();
    let found = list_rows(shown).into_iter().map(|row| {
        let weakening =
            weakenings.iter().find(|it| row.starts_with(&it.format_row_start())).expect(row);
        let scenario = row.split('`').nth(3).expect(row);
        let property =
            weakening.find_violated_property(scenario, Engine::Search).unwrap_or("nothing".into());
        format!("{}`{scenario}` | `{property}` |", weakening.format_row_start())
    });
    let undocumented: Vec<_> =
        found.filter(|row| !list_rows(shown).contains(&row.as_str())).collect();
    assert!(
        !list_rows(shown).is_empty() && undocumented.is_empty(),
        "the searches give {undocumented:#?}"
    );
}

#[test]
fn loom_detects_weakened_parking_fences() {
    let fences: Vec<_> =
        list_weakenings().into_iter().filter(|it| it.location.ends_with("Fence")).collect();
    assert_eq!(fences.len(), 2);
    for fence in fences {
        assert_eq!(
            fence.find_violated_property("parking", Engine::Loom).as_deref(),
            Some("progress")
        );
    }
}

#[test]
fn scanner_finds_every_ordering_syntax() {
    let source = "
        fn named() { a.compare_exchange(Site::One, 0, 1, Ordering::Release, Acquire); }
        fn passed(site: Site) { a.fetch_add(site, 1, AcqRel); }
        fn caller() { passed(Site::Two); b.load(Site::Three, Relaxed); c == Release::Elide; }
        fn indirect() { passed(site); }
        fn aliased() { let order = O::SeqCst; }
        fn matched() { matches!(a.load(Acquire), n if n > 0); }
        fn asserted() { assert!(a.load(Acquire) == 0); }";
    let found: Vec<_> =
        list_weakenings_in([source.into()]).iter().map(Weakening::format_row_start).collect();
    let expected = [
        "| `One` | Release to Relaxed | ",
        "| `One` | Acquire to Relaxed | ",
        "| `Two` | AcqRel to Acquire | ",
        "| `fn indirect` | AcqRel to Acquire | ",
        "| `Two` | AcqRel to Release | ",
        "| `fn indirect` | AcqRel to Release | ",
        "| `fn aliased` | SeqCst to AcqRel | ",
        "| `fn matched` | Acquire to Relaxed | ",
        "| `fn asserted` | Acquire to Relaxed | ",
    ];
    assert_eq!(found, expected);
}

#[test]
#[should_panic = "`Release` is renamed"]
fn scanner_rejects_renamed_ordering() {
    list_weakenings_in(["use std::sync::atomic::Ordering::Release as Publish;".into()]);
}

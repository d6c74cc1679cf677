//! Finds every ordering stronger than `Relaxed` in the implementation's source.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{
    Expr, ExprCall, ExprMethodCall, ExprPath, FnArg, Macro, Signature, Token, Type, UseRename,
};

/// One ordering made one step weaker, at a `Site` or, if the access has none, in a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Weakening {
    pub location: String,
    pub from: Ordering,
    pub to: Ordering,
}

const STEPS: [(Ordering, Ordering); 5] = [
    (SeqCst, AcqRel),
    (AcqRel, Acquire),
    (AcqRel, Release),
    (Acquire, Relaxed),
    (Release, Relaxed),
];

#[derive(Default)]
struct SourceScanner {
    /// The function being scanned.
    function: String,
    /// The sites among the arguments of the innermost call.
    sites: Vec<String>,
    /// Each path, as (enclosing function, sites of its call, last segment).
    found: Vec<(String, Vec<String>, String)>,
    /// (callee, location) for each call. The location is the site among its arguments, or else the
    /// caller.
    calls: BTreeSet<(String, String)>,
    /// The functions that take a site as a parameter.
    helpers: BTreeSet<String>,
}

fn list_segments(path: &ExprPath) -> Vec<String> {
    path.path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

impl SourceScanner {
    fn visit_arguments(&mut self, callee: String, arguments: &Punctuated<Expr, Token![,]>) {
        let site = |argument: &Expr| match argument {
            Expr::Path(path) => match &list_segments(path)[..] {
                [.., kind, name] if kind == "Site" => Some(name.clone()),
                _ => None,
            },
            _ => None,
        };
        let sites: Vec<_> = arguments.iter().filter_map(site).collect();
        let caller = sites.is_empty().then(|| format!("fn {}", self.function));
        self.calls
            .extend(sites.iter().cloned().chain(caller).map(|location| (callee.clone(), location)));
        let outer = std::mem::replace(&mut self.sites, sites);
        arguments.iter().for_each(|argument| self.visit_expr(argument));
        self.sites = outer;
    }
}

impl Visit<'_> for SourceScanner {
    fn visit_signature(&mut self, signature: &Signature) {
        self.function = signature.ident.to_string();
        let is_site = |input: &FnArg| matches!(input, FnArg::Typed(it) if matches!(&*it.ty, Type::Path(it) if it.path.is_ident("Site")));
        if signature.inputs.iter().any(is_site) {
            self.helpers.insert(self.function.clone());
        }
    }

    fn visit_use_rename(&mut self, rename: &UseRename) {
        let is_ordering = STEPS.iter().any(|(from, _)| rename.ident == format!("{from:?}"));
        assert!(!is_ordering, "`{}` is renamed, which hides its uses", rename.ident);
    }

    fn visit_expr_method_call(&mut self, call: &ExprMethodCall) {
        self.visit_expr(&call.receiver);
        self.visit_arguments(call.method.to_string(), &call.args);
    }

    fn visit_expr_call(&mut self, call: &ExprCall) {
        self.visit_expr(&call.func);
        let callee =
            if let Expr::Path(path) = &*call.func { list_segments(path).pop() } else { None };
        self.visit_arguments(callee.unwrap_or_default(), &call.args);
    }

    /// `assert!` and the like can hold an access too.
    fn visit_macro(&mut self, call: &Macro) {
        if let Ok(arguments) = call.parse_body_with(Punctuated::parse_terminated) {
            return self.visit_arguments(String::new(), &arguments);
        }
        let text = call.tokens.to_string();
        let words = text.split(|it: char| !it.is_alphanumeric());
        self.found.extend(words.map(|word| (self.function.clone(), Vec::new(), word.into())));
    }

    fn visit_expr_path(&mut self, path: &ExprPath) {
        let mut list_segments = list_segments(path);
        let name = list_segments.pop().expect("a path is not empty");
        if list_segments.last().is_none_or(|kind| kind != "Event") {
            self.found.push((self.function.clone(), self.sites.clone(), name));
        }
        visit::visit_expr_path(self, path);
    }
}

pub fn list_weakenings_in(files: impl IntoIterator<Item = String>) -> Vec<Weakening> {
    let mut scanner = SourceScanner::default();
    files.into_iter().for_each(|text| scanner.visit_file(&syn::parse_file(&text).unwrap()));
    let mut weakenings = Vec::new();
    for (function, mut locations, name) in scanner.found {
        if locations.is_empty() && scanner.helpers.contains(&function) {
            let passed = scanner.calls.iter().filter(|(callee, _)| *callee == function);
            locations.extend(passed.map(|(_, site)| site.clone()));
        }
        if locations.is_empty() {
            locations.push(format!("fn {function}"));
        }
        for (from, to) in STEPS.into_iter().filter(|(from, _)| format!("{from:?}") == name) {
            weakenings.extend(locations.iter().map(|location| Weakening {
                location: location.clone(),
                from,
                to,
            }));
        }
    }
    weakenings
}

pub fn list_weakenings() -> Vec<Weakening> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../impl/src");
    let entries = walkdir::WalkDir::new(source).sort_by_file_name().into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.path().extension().is_some_and(|kind| kind == "rs"));
    list_weakenings_in(files.map(|file| std::fs::read_to_string(file.path()).unwrap()))
}

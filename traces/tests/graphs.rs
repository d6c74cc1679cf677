//! The three graph file formats.

use serde_json::{Map, Value, json};
use twinslot_trace::{Graph, GraphFile, Node, OmittedKey, Shape, Work};

fn read_deps(text: impl AsRef<[u8]>) -> Result<Vec<(String, Vec<u32>)>, String> {
    let graph = Graph::read(text.as_ref()).map_err(|error| error.to_string())?;
    Ok(graph.tasks.into_iter().map(|node| (node.name.into(), node.deps.into_vec())).collect())
}

#[test]
fn all_formats_yield_same_sorted_graph() {
    let expected = [("1", vec![]), ("2", vec![0]), ("0", vec![0, 1])]
        .map(|(name, deps)| (name.to_owned(), deps));
    let native = r#"{"note":1,"tasks":[{"id":0,"deps":[2,"1"]},{"id":"1","shape":"aiv"},{"id":2,"deps":[1,1]}]}"#;
    let edge_list = r#"{"tasks":3,"edges":[[1,0],[2,0],[1,2]]}"#;
    let dump = r#"{"tasks":[{"task_id":"0","kernel_ids":[-1,4,-1],"block_num":1,"shape":[8,8]},{"task_id":1},{"task_id":"2"}],
        "edges":[{"pred":"1","succ":"0"},{"pred":1,"succ":0,"arg":3},{"pred":"2","succ":"0","flags":["retain","wait"]},
                 {"pred":"1","succ":"2","flags":"wait"},{"pred":"0","succ":"1","flags":["retain"]},
                 {"pred":"99","succ":"1","flags":[]}]}"#;
    let utf16: Vec<_> =
        format!("\u{FEFF}{native}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [native.as_bytes(), edge_list.as_bytes(), dump.as_bytes(), &utf16] {
        assert_eq!(read_deps(text).unwrap(), expected);
    }
}

#[test]
fn invalid_graph_reports_task_or_key() {
    for (text, cause) in [
        (
            r#"{"tasks":[{"id":"z","deps":["a"]},{"id":"a","deps":["b"]},{"id":"b","deps":["a"]}]}"#,
            "cycle: `a` waits for `b` waits for `a`",
        ),
        (r#"{"tasks":1,"edges":[[0,0]]}"#, "cycle: `0` waits for `0`"),
        (r#"{"tasks":[{"id":"a","deps":["ghost"]}]}"#, "no task has the id `ghost`"),
        (r#"{"tasks":[{"id":7},{"id":"7"}]}"#, "two tasks have the id `7`"),
        (r#"{"tasks":[{"id":"a","dep":[]}]}"#, "unknown field `dep`"),
        (r#"{"tasks":[{"id":"a"}],"edges":[]}"#, "`edges` would be ignored"),
        (r#"{"tasks":[{"id":"a","shape":"gpu"}]}"#, "unknown variant `gpu`"),
        (r#"{"tasks":[{"id":1.5}]}"#, "`1.5`"),
        (
            r#"{"tasks":[{"id":"a","shape":"aic","kernels":[1,2,-1]}]}"#,
            "task `a` has the `shape` aic",
        ),
        (r#"{"tasks":[{"id":"a","blocks":0}]}"#, "`blocks` of task `a` is 0"),
        (r#"{"tasks":[{"id":"a","blocks":1048577}]}"#, "is 1048577, outside its limit"),
        (r#"{"tasks":[{"task_id":1,"block_num":-4}],"edges":[]}"#, "`block_num` of task `1` is -4"),
        (r#"{"tasks":[{"task_id":1},{"id":2}]}"#, "missing field `task_id`"),
        (r#"{"tasks":[{"task_id":1}],"edges":[{"pred":1,"succ":9}]}"#, "no task has the id `9`"),
        (r#"{"tasks":[{"id":7},{"id":"a","deps":["07"]}]}"#, "no task has the id `07`"),
        (r#"{"tasks":[{"id":"a"}]} {}"#, "trailing characters"),
        (r#"{"nodes":[]}"#, "missing field `tasks`"),
        (r#"{"tasks":[{"id":"a","deps":["\u001b[2J\n"]}]}"#, r"the id `\u{1b}[2J\n`"),
        (r#"{"tasks":[{"id":"a","\u202e\n":1}]}"#, r"unknown field `\u{202e}\n`"),
        (
            r#"{"tasks":[{"task_id":1}],"edges":[{"pred":1,"succ":1,"flags":"DEP_WAIT"}]}"#,
            "the flag `DEP_WAIT`",
        ),
        (&format!(r#"{{"notes":{}"#, "[".repeat(300)), "nested over the limit of 200"),
        (r#"{"tasks":2,"edges":[[0,2]]}"#, "names task 2"),
        (r#"{"tasks":2,"links":[[0,1]]}"#, "missing field `edges`"),
        (
            r#"{"tasks":[{"task_id":1,"deps":[1]}],"edges":[]}"#,
            "`deps` of task `1` would be ignored",
        ),
        (r#"{"tasks":-2}"#, "`-2`"),
        (r#"{"tasks":4000000000,"edges":[]}"#, "limit"),
        (r#"{"tasks":[{"id":"a","deps":[],"deps":[]}]}"#, "duplicate field `deps`"),
        (r#"{"tasks":[{"id":"a","blocks":"2"}]}"#, r#"`blocks` takes an integer in range"#),
        (r#"{"tasks":[{"id":"a","blocks":2.5}]}"#, "has `2.5` at line 1 column 30"),
        (r#"{"tasks":[{"id":"a","cost_ns":NaN}]}"#, "has `NaN"),
        (r#"{"tasks":[{"id":9007199254740993.0}]}"#, "`id` takes a string or an integer"),
        (r#"{"tasks":[{"id":null}]}"#, "missing field `id`"),
        (r#"{"tasks":2,"edges":[[0,1,1]]}"#, "an edge takes 2 numbers, but has 3"),
        (r#"{"tasks":2,"edges":[[0,1],]}"#, "not JSON: trailing comma"),
        ("// two\n{}", "takes a JSON object, but has `// two` at line 1"),
        (r#"{"tasks":[]}"#, "empty"),
        (" \n", "empty"),
    ] {
        let error = read_deps(text).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

fn read_graph(file: &Value) -> Result<Graph, String> {
    Graph::read(file.to_string().as_bytes()).map_err(|error| error.to_string())
}

#[test]
fn encoding_and_line_endings_do_not_change_graph() {
    for canonical in [
        json!({"definitions": {"é": {"tasks": [{"id": "ü", "blocks": 2}]}},
               "tasks": [{"id": "a", "definition": "é"}, {"id": 1, "deps": ["a"]}]}),
        json!({"tasks": 3, "edges": [[0, 1], [0, 2]]}),
        json!({"tasks": [{"task_id": u64::MAX}, {"task_id": "ü"}],
               "edges": [{"pred": u64::MAX.to_string(), "succ": "ü"}]}),
    ] {
        let windows = format!("\u{FEFF}\n{canonical:#}\n").replace('\n', "\r\n\r\n");
        let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
        for encoded in
            [windows.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
        {
            assert_eq!(Graph::read(&encoded[..]).unwrap(), read_graph(&canonical).unwrap());
        }
    }
    let error = read_deps(b"{\n\"tasks\": [{\"id\": \"caf\xE9\"}]}").unwrap_err();
    assert_eq!(error, "line 2 is not UTF-8: save the file as UTF-8");
}

#[test]
fn alternative_value_spellings_are_accepted() {
    for (written, canonical) in [
        (json!({"tasks": 2.0, "edges": [[0.0, 1.0]]}), json!({"tasks": 2, "edges": [[0, 1]]})),
        (
            json!({"tasks": [{"id": 7.0, "shape": " AIC ", "blocks": 2.0, "deps": null}]}),
            json!({"tasks": [{"id": 7, "shape": "aic", "blocks": 2}]}),
        ),
    ] {
        assert_eq!(read_graph(&written).unwrap(), read_graph(&canonical).unwrap());
    }
}

#[test]
fn task_requirements_are_preserved() {
    let native = json!({"tasks": [
        {"id": 0, "shape": "aic", "blocks": 4, "sync_start": true, "predicate": false, "cost_ns": u64::MAX},
        {"id": 1, "shape": "mix", "kernels": [-1, 3, 4]}]});
    let native = read_graph(&native).unwrap().tasks;
    let first =
        Work { blocks: 4, sync_start: true, predicate: Some(false), ..Work::of(Shape::Aic) };
    assert_eq!((native[0].work, native[0].cost_ns), (first, u64::MAX));
    assert_eq!(native[1].work, Work { kernels: Some([-1, 3, 4]), ..Work::of(Shape::Mix) });

    for (kernels, shape) in [
        ([-1, -1, -1], Shape::Dummy),
        ([0, -1, -1], Shape::Aic),
        ([-1, -1, 0], Shape::Aiv),
        ([0, 0, -1], Shape::Mix),
    ] {
        let task = json!({"task_id": 1, "kernel_ids": kernels, "block_num": 3});
        let dump = read_graph(&json!({"edges": [], "tasks": [task]})).unwrap();
        assert_eq!(
            dump.tasks[0].work,
            Work { kernels: Some(kernels), blocks: 3, ..Work::of(shape) }
        );
    }
}

#[test]
fn submission_expands_to_nodes_then_dummy() {
    let graph = read_graph(&json!({
        "definitions": {
            "layer": {"tasks": [{"id": "norm", "deps": ["h"]}, {"id": "h", "definition": "pair"}]},
            "pair": {"tasks": [{"id": "q", "shape": "aic", "cost_ns": 5}, {"id": "k"}]}},
        "tasks": [{"id": "in"},
                  {"id": "l0", "definition": "layer", "deps": ["in"]},
                  {"id": "out", "deps": ["l0"]}]}))
    .unwrap();
    let names: Vec<_> = graph.definitions.iter().map(|definition| &definition.name).collect();
    assert_eq!(names, ["pair", "layer"]);

    let node = |name: &str, deps: &[u32], shape| Node {
        name: name.into(),
        deps: deps.into(),
        work: Work::of(shape),
        ..Node::default()
    };
    let expected = [
        node("in", &[], Shape::Aiv),
        Node { cost_ns: 5, ..node("l0/h/q", &[0], Shape::Aic) },
        node("l0/h/k", &[0], Shape::Aiv),
        node("l0/h", &[1, 2], Shape::Dummy),
        node("l0/norm", &[3], Shape::Aiv),
        node("l0", &[1, 2, 3, 4], Shape::Dummy),
        node("out", &[5], Shape::Aiv),
    ];
    assert_eq!(graph.expand(&graph.tasks).unwrap(), expected);
    assert_eq!(graph.count_submitted_nodes().collect::<Vec<_>>(), [0, 4, 0]);
    let layer = graph.expand(&graph.definitions[1].nodes).unwrap();
    assert_eq!(layer[2..], [node("h", &[0, 1], Shape::Dummy), node("norm", &[2], Shape::Aiv)]);
}

#[test]
fn invalid_definition_is_reported_by_name() {
    let build_definition = |name: &str| json!({"tasks": [{"id": "n", "definition": name}]});
    for (definitions, cause) in [
        (json!({"d": build_definition("d")}), "`d` contains `d`"),
        (
            json!({"d": build_definition("e"), "e": build_definition("f"), "f": build_definition("e")}),
            ": `e` contains `f` contains `e`",
        ),
        (json!({}), "task `t` submits `d`, but there is no such Definition"),
        (json!({"d": build_definition("ghost")}), "in Definition `d`: task `n` submits `ghost`"),
        (json!({"d": {"tasks": []}}), "Definition `d` is empty"),
        (json!({"d": {"tasks": [{"id": 1}], "edges": []}}), "in Definition `d`: `edges`"),
        (json!({"d": {"tasks": [{"id": 1}, {"id": 1}]}}), "in Definition `d`: two tasks"),
        (json!({"d": {"tasks": [{"id": 1, "deps": [1]}]}}), "`d`: the graph has a cycle: `1`"),
        (json!({"d": {"tasks": [{"id": 1, "deps": ["t"]}]}}), "`d`: `1` depends on `t`, but no"),
    ] {
        let file = json!({"definitions": definitions, "tasks": [{"id": "t", "definition": "d"}]});
        let error = read_graph(&file).unwrap_err();
        assert!(error.contains(cause), "{file}: {error}");
    }
    let duplicate =
        r#"{"definitions":{"d":{"tasks":[{"id":1}]},"d":{"tasks":[{"id":2}]}},"tasks":[{"id":1}]}"#;
    assert_eq!(read_deps(duplicate).unwrap_err(), "two Definitions have the id `d`");
}

#[test]
fn submission_with_work_keys_is_rejected() {
    let keys = json!({"shape": "aiv", "kernels": [0, 0, 0], "blocks": 2, "sync_start": true,
                      "predicate": true, "cost_ns": 1});
    for (key, value) in keys.as_object().unwrap() {
        let file = json!({"definitions": {"d": {"tasks": [{"id": 1}]}},
                          "tasks": [{"id": "t", "definition": "d", key: value}]});
        let expected = format!("task `t` submits Definition `d`, so `{key}` belongs on its nodes");
        assert_eq!(read_graph(&file).unwrap_err(), expected);
    }
}

/// Builds `depth` Definitions, each of which submits the next `copy_count` times. `task` submits
/// the first, and may depend on the tasks 0 to 999.
fn build_nested_graph(depth: usize, copy_count: usize, mut task: Value) -> Result<Graph, String> {
    let build_definition = |level: usize| {
        let inner = (level + 1 < depth).then_some(level + 1);
        let nodes = (0..copy_count).map(|id| json!({"id": id, "definition": inner}));
        (level.to_string(), json!({"tasks": nodes.collect::<Value>()}))
    };
    task["definition"] = json!(0);
    let tasks: Value = (0..1_000).map(|id| json!({"id": id})).chain([task]).collect();
    read_graph(
        &json!({"definitions": (0..depth).map(build_definition).collect::<Map<_, _>>(), "tasks": tasks}),
    )
}

#[test]
fn nesting_and_expansion_limits_are_enforced() {
    let expand = |depth, copy_count, task| {
        let graph = build_nested_graph(depth, copy_count, task)?;
        graph.expand(&graph.tasks).map(|flat| flat.len()).map_err(|error| error.to_string())
    };
    let build_task = || json!({"id": "t"});
    assert_eq!(expand(Graph::NESTING_MAX, 1, build_task()), Ok(1_001 + Graph::NESTING_MAX));
    let many_producers = json!({"id": "t", "deps": (0..1_000).collect::<Value>()});
    for (result, cause) in [
        (expand(100_000, 1, build_task()), "nests 1001 Definitions, over the limit"),
        (expand(100, 2, build_task()), "represents 1099511627774 tasks, over the limit"),
        (expand(30, 2, build_task()), "expands to 2147484647 tasks, over the limit"),
        (expand(2, 400, many_producers), "expands to 160320400 edges, over the limit"),
        (expand(2, 400, json!({"id": "t".repeat(20_000)})), "bytes of names, over the limit"),
    ] {
        let error = result.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn long_reversed_chain_sorts_without_recursion() {
    let edges: Value = (1..300_000).map(|task| json!([task, task - 1])).collect();
    let tasks = read_graph(&json!({"tasks": 300_000, "edges": edges})).unwrap().tasks;
    assert_eq!(tasks[0].name, "299999");
    assert!((0..).zip(&tasks[1..]).all(|(producer, task)| task.deps[..] == [producer]));
}

/// Returns a `deps.json` of two tasks and an edge, with the entries of `task` added to the first task
/// and those of `edge` to the edge.
fn build_dump(mut task: Value, mut edge: Value) -> Value {
    (task["task_id"], edge["pred"], edge["succ"]) = (json!(1), json!(1), json!(2));
    json!({"tasks": [task, {"task_id": 2}], "edges": [edge]})
}

#[test]
fn misspelled_key_reports_replacement() {
    let with_task = |task| build_dump(task, json!({}));
    let with_edge = |edge| build_dump(json!({}), edge);
    let submission = json!([{"id": 1, "definition": "d"}]);
    let definition = json!({"tasks": [{"id": 1}]});
    for (file, key, replacement) in [
        (with_task(json!({"blocks": 64})), "blocks", "block_num"),
        (with_task(json!({"blocks": 64, "block_num": 1})), "blocks", "block_num"),
        (with_task(json!({"Blocks": 64})), "Blocks", "block_num"),
        (with_task(json!({"blockNum": 64})), "blockNum", "block_num"),
        (with_task(json!({"blockNum": 64, "block_num": null})), "blockNum", "block_num"),
        (with_task(json!({"kernel_id": [0, -1, -1]})), "kernel_id", "kernel_ids"),
        (with_task(json!({"kernels": [0, -1, -1]})), "kernels", "kernel_ids"),
        (with_task(json!({"shape": "AIC"})), "shape", "kernel_ids"),
        (with_task(json!({"sync-start": true})), "sync-start", "sync_start"),
        (with_task(json!({"predicate": false})), "predicate", "predicated"),
        (with_task(json!({"definition": "d"})), "definition", "graph_shells"),
        (with_task(json!({"dep": [2]})), "dep", "edges"),
        (with_edge(json!({"flag": ["retain"]})), "flag", "flags"),
        (with_edge(json!({"flags": ["wiat"]})), "wiat", "wait"),
        (with_edge(json!({"flags": "retain|ordered"})), "ordered", "wait"),
        (json!({"tasks": [{"taskId": 1}], "edges": []}), "taskId", "task_id"),
        (
            json!({"tasks": [{"task_id": 1}], "edges": [], "graphShells": []}),
            "graphShells",
            "graph_shells",
        ),
        (json!({"taks": 2, "edges": []}), "taks", "tasks"),
        (json!({"tasks": 2, "egdes": []}), "egdes", "edges"),
        (json!({"tasks": 2, "edges": [], "graph_shells": []}), "graph_shells", "definitions"),
        (json!({"tasks": [{"id": 1}], "Edges": [[1, 1]]}), "Edges", "deps"),
        (json!({"tasks": [{"id": 1, "block_num": 2}]}), "block_num", "blocks"),
        (json!({"tasks": [{"id": 1, "Deps": []}]}), "Deps", "deps"),
        (
            json!({"tasks": submission, "Definitions": {"d": definition}}),
            "Definitions",
            "definitions",
        ),
        (
            json!({"tasks": submission, "definitions": {"d": {"tasks": [{"id": 1}], "edge": []}}}),
            "edge",
            "deps",
        ),
    ] {
        let error = read_graph(&file).expect_err(&file.to_string());
        let expected = [format!("`{key}`"), format!("use `{replacement}`")];
        assert!(expected.iter().all(|part| error.contains(part)), "{file}: {error}");
    }
}

#[test]
fn extra_keys_do_not_change_graph() {
    let plain_task = json!({"kernel_ids": [3, -1, -1], "block_num": 2});
    let task = json!({
        "kernel_ids": [3, -1, -1], "block_num": 2, "scope": "auto", "early_dispatch": true,
        "args": [{"idx": 0, "shape": [4]}], "name": "matmul", "clock": 5, "index": "a",
        "kernel_id": 3, "kernels": ["matmul"], "shape": [8, 8], "blocks": 2, "predicate": "x > 0",
        "definition": "c = a * b", "dep": null});
    let edge =
        json!({"arg": -1, "source": "explicit", "prev": 0, "flag": 1, "flags": ["WAIT", "mine"]});
    let mut file = build_dump(task, edge);
    for key in ["version", "tensors", "runtime", "task", "edge", "definition", "definitions"] {
        file[key] = json!(2);
    }
    assert_eq!(read_graph(&file).unwrap(), read_graph(&build_dump(plain_task, json!({}))).unwrap());
}

#[test]
fn nesting_limit_under_ignored_key_is_exact() {
    let templates = [
        r#"{"tasks": 1, "edges": [], "notes": VALUE}"#,
        r#"{"tasks": 1, "edges": [], "definitions": VALUE}"#,
        r#"{"edges": [{"pred": 1, "succ": 2, "notes": VALUE}], "tasks": [{"task_id": 1}, {"task_id": 2}]}"#,
        r#"{"tasks": [{"task_id": 1}], "edges": [],
            "graph_definitions": [{"definition": 0, "tasks": [{"index": 0, "notes": VALUE}], "edges": []}]}"#,
    ];
    for (template, innermost) in templates.iter().flat_map(|t| ["[]", "{}", "[1]"].map(|i| (t, i)))
    {
        let read_nested = |depth: usize| {
            let value = format!("{}{innermost}{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
            read_deps(template.replace("VALUE", &value)).err()
        };
        assert_eq!(read_nested(200), None, "{template} {innermost}");
        let expected = "lists and objects are nested over the limit of 200";
        assert_eq!(read_nested(201).as_deref(), Some(expected), "{template} {innermost}");
    }
}

fn read_file(file: &Value) -> GraphFile {
    GraphFile::read(file.to_string().as_bytes()).unwrap()
}

#[test]
fn dump_records_omitted_keys_and_skipped_edges() {
    let file = read_file(&json!({
        "tasks": [{"task_id": 1, "kernel_ids": [0, -1, -1], "block_num": 2, "sync_start": false},
                  {"task_id": 2, "predicated": false}, {"task_id": 3, "kernel_ids": [-1, -1, -1]}],
        "edges": [{"pred": 1, "succ": 2, "flags": ["retain"]}, {"pred": 1, "succ": 3, "flags": []},
                  {"pred": 2, "succ": 3, "flags": ["wait"]}]}));
    let actual: Vec<_> =
        file.omissions.iter().map(|o| (o.key, o.task_count, &*o.first_task)).collect();
    let expected = [
        (OmittedKey::KernelIds, 1, "2"),
        (OmittedKey::BlockNum, 1, "2"),
        (OmittedKey::Predicated, 1, "1"),
        (OmittedKey::SyncStart, 1, "2"),
    ];
    assert_eq!((&actual[..], file.skipped_edge_count), (&expected[..], 2));
}

#[test]
fn task_without_kernel_may_be_submission() {
    let flagged_edges = json!([{"pred": 1, "succ": 2, "flags": ["wait"]}]);
    for (mut file, expected) in [
        (json!({"edges": []}), true),
        (json!({"edges": [], "runtime": "host_build_graph"}), true),
        (json!({"edges": [], "runtime": "another"}), true),
        (json!({"edges": [], "graph_definitions": []}), true),
        (json!({"edges": flagged_edges, "runtime": "host_build_graph"}), true),
        (json!({"edges": flagged_edges, "runtime": "Host_Build_Graph"}), true),
        (json!({"edges": flagged_edges}), false),
        (json!({"edges": [], "runtime": "tensormap_and_ringbuffer"}), false),
        (json!({"edges": [], "graph_shells": []}), false),
    ] {
        file["tasks"] = json!([{"task_id": 1, "kernel_ids": [-1, -1, -1]}, {"task_id": 2}]);
        assert_eq!(read_file(&file).omits(OmittedKey::GraphShells), expected, "{file}");
    }
}

#[test]
fn task_without_kernel_ids_may_be_submission() {
    for (runtime, expected) in [("host_build_graph", true), ("tensormap_and_ringbuffer", false)] {
        let file = json!({"runtime": runtime, "tasks": [{"task_id": 1}], "edges": []});
        assert_eq!(read_file(&file).omits(OmittedKey::GraphShells), expected, "{runtime}");
    }
}

fn build_dump_with_definition() -> Value {
    json!({
        "graph_shells": [{"task_id": "7", "definition": 4}],
        "tasks": [{"task_id": "7", "kernel_ids": [-1, -1, -1], "block_num": 1}],
        "edges": [],
        "graph_definitions": [{"edges": [[1, 0]], "definition": 4, "tasks": [
            {"index": 0, "kernel_ids": [2, -1, -1], "block_num": 3, "sync_start": true, "predicated": false},
            {"index": 1, "kernel_ids": [-1, 2, -1], "block_num": 1, "sync_start": false, "predicated": true,
             "cost_ns": 9}]}]})
}

#[test]
fn dump_with_definitions_equals_native_format() {
    let native = json!({
        "tasks": [{"id": 7, "definition": 4}],
        "definitions": {"4": {"tasks": [
            {"id": 0, "kernels": [2, -1, -1], "blocks": 3, "sync_start": true, "deps": [1]},
            {"id": 1, "kernels": [-1, 2, -1], "predicate": true, "cost_ns": 9}]}}});
    let file = read_file(&build_dump_with_definition());
    assert_eq!((file.graph, file.omissions), (read_graph(&native).unwrap(), Vec::new()));
}

#[test]
fn inconsistent_dump_definitions_are_rejected() {
    let valid = build_dump_with_definition();
    let (shell, definition) = (&valid["graph_shells"][0], &valid["graph_definitions"][0]);
    for (pointer, value, cause) in [
        ("/graph_shells/0/definition", json!(5), "`graph_definitions` has no such Definition"),
        ("/graph_shells/0/task_id", json!(8), "no task has the id `8`"),
        ("/graph_shells", json!([shell, shell]), "lists task `7` twice"),
        ("/graph_definitions", json!([definition, definition]), "two Definitions have the id `4`"),
        ("/graph_definitions/0/edges", json!([[0, 2]]), "in Definition `4`: `2` depends on `0`"),
        ("/graph_definitions/0/edges", json!([[0, 0]]), "in Definition `4`: the graph has a cycle"),
        ("/graph_definitions/0", json!({"definition": 4, "tasks": [], "edges": []}), "is empty"),
        ("/tasks/0/kernel_ids", json!([1, -1, -1]), "its `kernel_ids` must all be -1"),
    ] {
        let mut file = valid.clone();
        *file.pointer_mut(pointer).unwrap() = value;
        let error = read_graph(&file).unwrap_err();
        assert!(error.contains(cause), "{pointer}: {error}");
    }
}

"""Tiny random language models, laid out as optimum exports them, and how a user runs them."""

import json
import random
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper, parser
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

VOCABULARY, WIDTH, INNER = 1200, 64, 128
START, END = 0, 1
WORDS = ["<s>", "</s>", "[UNK]", *(f"w{i}" for i in range(3, VOCABULARY))]
PAST = f"float[B, 1, P, {WIDTH}]"


def weights(prefix, shapes, seed):
    chance = np.random.default_rng(seed)
    return {
        prefix + name: (chance.normal(size=shape) / np.sqrt(shape[0])).astype(np.float32)
        for name, shape in shapes.items()
    }


SQUARE = dict.fromkeys("qkvo", (WIDTH, WIDTH))
DECODER = (
    weights("", {"table": (VOCABULARY, WIDTH), "places": (128, WIDTH)}, 0)
    | weights("", {"up": (WIDTH, INNER), "down": (INNER, WIDTH)}, 1)
    | weights("self_", SQUARE, 2)
)
DECODER["table"] *= 12
CROSS = weights("cross_", SQUARE, 3)
ENCODER = weights("", {"first": (WIDTH, INNER), "second": (INNER, WIDTH)}, 4)


def attend(name, source, mask=""):
    return f"""{name}_query = MatMul({source}, {name}_q)
        {name}_heads = Unsqueeze({name}_query, one)
        {name}_turned = Transpose<perm = [0, 1, 3, 2]>({name}_keys)
        {name}_scores = MatMul({name}_heads, {name}_turned)
        {name}_masked = Add({name}_scores, {mask or "nothing"})
        {name}_shares = Softmax({name}_masked)
        {name}_mixed = MatMul({name}_shares, {name}_values)
        {name}_flat = Squeeze({name}_mixed, one)
        {name}_out = MatMul({name}_flat, {name}_o)
        {name}_sum = Add({name}_out, {source})
    """


def project(name, source, past=None):
    lines = ""
    for kind, weight in [("key", "k"), ("value", "v")]:
        before = f'"{past}.{kind}", ' if past else ""
        lines += f"""{name}_{kind} = MatMul({source}, {name}_{weight})
            {name}_new_{kind} = Unsqueeze({name}_{kind}, one)
            {name}_{kind}s = Concat<axis = 2>({before}{name}_new_{kind})
        """
    return lines


def decoder_nodes(past, cross, head):
    """With `past`, positions go on from the cache; a token sees only those before it."""
    start = (
        f'before = Shape<start = 2, end = 3>("{past}.key")' if past else "before = Sub(one, one)"
    )
    return f"""{start}
        count = Shape<start = 1>(input_ids)  total = Add(before, count)
        from = Squeeze(before)  to = Squeeze(total)  step = Squeeze(one)  zero = Sub(step, step)
        positions = Range(from, to, step)  all = Range(zero, to, step)
        column = Unsqueeze(positions, one)  hidden = Less(column, all)
        mask = Where(hidden, lowest, nothing)
        tokens = Gather(table, input_ids)  placed = Gather(places, positions)
        x = Add(tokens, placed)
        {project("self", "x", past)} {attend("self", "x", "mask")} {cross}
        wide = MatMul({"cross_sum" if cross else "self_sum"}, up)  bent = Tanh(wide)
        narrow = MatMul(bent, down)  loud = Mul(narrow, gain)
        {"turned = Transpose(table)" if head == "turned" else ""} logits = MatMul(loud, {head})
    """


def graph_of(inputs, outputs, nodes):
    graph = parser.parse_graph(f"g ({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {nodes} }}")
    for number, node in enumerate(graph.node):
        node.name = f"{node.op_type}_{node.output[0]}_{number}"
    return graph


def save(path, graph, constants):
    constants = constants | {"one": np.array([1])}
    constants |= {"nothing": np.float32(0), "lowest": np.float32(-1e9), "gain": np.float32(1.5)}
    graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8), path
    )


def save_configs(folder, **config):
    tokenizer = Tokenizer(models.WordPiece({word: i for i, word in enumerate(WORDS)}))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Whitespace(), decoders.WordPiece()
    tokenizer.add_special_tokens(WORDS[:2])
    tokenizer.save(f"{folder}/tokenizer.json")
    config |= {"model_type": "tiny", "eos_token_id": END, "max_position_embeddings": 12}
    Path(f"{folder}/config.json").write_text(json.dumps(config))


def present(name, part=""):
    nodes = "".join(f'"present.0{part}.{k}" = Identity({name}_{k}s) ' for k in ("key", "value"))
    return [f'{PAST} "present.0{part}.{kind}"' for kind in ("key", "value")], nodes


def past(part=""):
    return [f'{PAST} "past_key_values.0{part}.{kind}"' for kind in ("key", "value")]


IDS, LOGITS = "int64[B, T] input_ids", f"float[B, T, {VOCABULARY}] logits"


def save_causal(folder="lm", stored_twice=False):
    outputs, copies = present("self")
    nodes = decoder_nodes("past_key_values.0", "", "head" if stored_twice else "turned")
    graph = graph_of(
        [IDS, *past()], [LOGITS, *(o.replace("P,", "Q,") for o in outputs)], nodes + copies
    )
    save(
        f"{folder}/model.onnx",
        graph,
        DECODER | ({"head": DECODER["table"].T} if stored_twice else {}),
    )
    save_configs(folder, architectures=["LlamaForCausalLM"])
    config = json.loads(Path(f"{folder}/config.json").read_text())
    Path(f"{folder}/config.json").write_text(json.dumps(config | {"max_position_embeddings": 48}))


def save_encoder_decoder(folder="seq", merged=True):
    states = f"float[B, S, {WIDTH}]"
    encoder = graph_of(
        ["int64[B, S] input_ids"],
        [f"{states} last_hidden_state"],
        """x = Gather(table, input_ids)  a = MatMul(x, first)  b = Tanh(a)  c = MatMul(b, second)
           last_hidden_state = Mul(c, gain)""",
    )
    save(f"{folder}/encoder_model.onnx", encoder, ENCODER | {"table": DECODER["table"]})
    (own, own_nodes), (other, other_nodes) = (
        present("self", ".decoder"),
        present("cross", ".encoder"),
    )
    own = [output.replace("P,", "Q,") for output in own]
    other = [output.replace("P,", "S,") for output in other]
    cached = [*past(".decoder"), *(one.replace("P,", "S,") for one in past(".encoder"))]
    kept = "".join(
        f'cross_{k}s = Identity("past_key_values.0.encoder.{k}") ' for k in ("key", "value")
    )
    attention = attend("cross", "self_sum")
    first = decoder_nodes(None, project("cross", "encoder_hidden_states") + attention, "turned")
    later = decoder_nodes("past_key_values.0.decoder", kept + attention, "turned")
    inputs, outputs = [IDS, f"{states} encoder_hidden_states"], [LOGITS, *own, *other]
    if merged:
        graph = graph_of([*inputs, *cached, "bool[1] use_cache_branch"], outputs, "")
        then, otherwise = (
            graph_of([], outputs, n + own_nodes + other_nodes) for n in (later, first)
        )
        names = [output.name for output in graph.output]
        graph.node.append(
            helper.make_node(
                "If", ["use_cache_branch"], names, "choice", then_branch=then, else_branch=otherwise
            )
        )
        save(f"{folder}/decoder_model_merged.onnx", graph, DECODER | CROSS)
    else:
        graph = graph_of(inputs, outputs, first + own_nodes + other_nodes)
        save(f"{folder}/decoder_model.onnx", graph, DECODER | CROSS)
        graph = graph_of([IDS, *cached], [LOGITS, *own], later + own_nodes)
        save(f"{folder}/decoder_with_past_model.onnx", graph, DECODER | CROSS)
    save_configs(folder, decoder_start_token_id=START)


def write_text(path, lines, words, seed=0):
    """Returns the ids of each line."""
    chance = random.Random(seed)
    rows = [chance.choices(range(3, VOCABULARY), k=words) for _ in range(lines)]
    Path(path).write_text("".join(" ".join(WORDS[i] for i in row) + "\n" for row in rows))
    return rows


class Graph:
    def __init__(self, path):
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 3, 1
        self.session = onnxruntime.InferenceSession(path, options)

    def __call__(self, **given):
        empty = np.zeros((1, 1, 0, WIDTH), np.float32)
        feed = {one.name: given.get(one.name, empty) for one in self.session.get_inputs()}
        names = [output.name for output in self.session.get_outputs()]
        return dict(zip(names, self.session.run(None, feed), strict=True))


def log_probabilities(folder, rows):
    graph = Graph(f"{folder}/model.onnx")
    logits = np.array([graph(input_ids=np.array([row]))["logits"][0] for row in rows], float)
    return logits - np.logaddexp.reduce(logits, -1, keepdims=True)


def generate(folder, rows):
    """Greedily, through the cache. Returns each text's words."""
    encoder = Graph(f"{folder}/encoder_model.onnx")
    names = sorted(Path(folder).glob("decoder*.onnx"))
    first, later = Graph(names[0]), Graph(names[-1])
    texts = []
    for row in rows:
        given = {"encoder_hidden_states": encoder(input_ids=np.array([row]))["last_hidden_state"]}
        made = [START]
        while len(made) < 12 and made[-1] != END:
            step = {
                "input_ids": np.array([made[-1:]]),
                "use_cache_branch": np.array([len(made) > 1]),
            }
            results = (later if len(made) > 1 else first)(**given, **step)
            given |= {name.replace("present", "past_key_values"): v for name, v in results.items()}
            made.append(int(results["logits"][0, -1].argmax()))
        texts.append(" ".join(WORDS[i] for i in made if i > END))
    return texts

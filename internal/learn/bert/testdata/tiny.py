"""Make a tiny BERT in the given folder, and print it with its tokens and embeddings for the sentences on stdin."""

import base64
import json
import string
import sys
from pathlib import Path

import torch
from transformers import BertConfig, BertModel, BertTokenizer

# Another order than Python's, which the Go side must find by name.
INPUTS = ["input_ids", "token_type_ids", "attention_mask"]


class Exported(torch.nn.Module):
    def __init__(self, bert: BertModel) -> None:
        super().__init__()
        self.bert = bert

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        out = self.bert(**dict(zip(INPUTS, inputs, strict=True)))
        return out.pooler_output, out.last_hidden_state


def main(folder: Path, sentences: list[str]) -> None:
    letters = [*string.ascii_lowercase, *string.digits[:8], *"ßοδσς€サーヒス서ᄇ"]
    pieces = [*letters, "connect", "ion", "refused", "time", "out", "outs", "ready", "fail", "ed", "服", "务"]
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *":.,$+(—“", *pieces, *("##" + p for p in pieces)]
    (folder / "vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    tokenizer = BertTokenizer.from_pretrained(folder)

    torch.manual_seed(1)
    sizes = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    bert = BertModel(BertConfig(vocab_size=len(vocabulary), initializer_range=0.3, attn_implementation="eager", **sizes))
    example = tokenizer(["time out", "ready"], padding=True, return_tensors="pt")
    torch.onnx.export(
        Exported(bert).eval(),
        tuple(example[name] for name in INPUTS),
        folder / "model.onnx",
        input_names=INPUTS,
        dynamic_axes={name: {0: "batch", 1: "tokens"} for name in INPUTS},
        dynamo=False,
    )

    encoded = [tokenizer(s, truncation=True, max_length=512, return_tensors="pt") for s in sentences]
    with torch.inference_mode():
        answer = {
            "Model": base64.b64encode((folder / "model.onnx").read_bytes()).decode(),
            "Vocabulary": "\n".join(vocabulary),
            "Tokens": [e["input_ids"][0].tolist() for e in encoded],
            "Embeddings": [bert(**e).last_hidden_state[0].mean(0).tolist() for e in encoded],
        }
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.load(sys.stdin))

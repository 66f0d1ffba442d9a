"""The model and its data: does a sequence hold more high tokens than low ones?"""

import torch
import transformers

_tokens = torch.randint(1, 17, (192, 9), generator=torch.Generator().manual_seed(0))
_examples = [{"input_ids": row, "labels": ((row > 8).sum() > 4).long()} for row in _tokens]
TRAIN, VALIDATION = _examples[:128], _examples[128:]


def build_model() -> torch.nn.Module:
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    return transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=17, **sizes))

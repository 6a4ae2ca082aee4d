"""Serves a conversation whose prompt gets longer with each turn. Each request's KV cache goes when it ends."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

config = LlamaConfig(
    vocab_size=1000, hidden_size=512, intermediate_size=1024, num_hidden_layers=2, num_attention_heads=8
)
model = LlamaForCausalLM(config).to("cuda", torch.bfloat16).eval()


def reply(dialogue):
    mask = torch.ones_like(dialogue)
    return model.generate(dialogue, attention_mask=mask, min_new_tokens=10, max_new_tokens=10, pad_token_id=0)


dialogue = torch.ones(64, 1, dtype=torch.long, device="cuda")
for turn in range(6):
    question = torch.randint(3, 1000, (64, 40), device="cuda")
    dialogue = reply(torch.cat([dialogue, question], dim=1))
    print(f"turn {turn}:", dialogue[0, -10:].tolist())

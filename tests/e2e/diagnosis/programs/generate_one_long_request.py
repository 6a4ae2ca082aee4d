"""Samples many long continuations of one prompt. The KV cache grows with every token until the request ends."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

config = LlamaConfig(
    vocab_size=1000, hidden_size=1024, intermediate_size=1024, num_hidden_layers=2, num_attention_heads=8
)
model = LlamaForCausalLM(config).to("cuda", torch.bfloat16).eval()

prompt = torch.tensor([[1, 17, 230, 45]], device="cuda")
continuations = model.generate(
    prompt,
    attention_mask=torch.ones_like(prompt),
    do_sample=True,
    num_return_sequences=512,
    min_new_tokens=60,
    max_new_tokens=60,
    pad_token_id=0,
)
print("tokens:", continuations.numel())

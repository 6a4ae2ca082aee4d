"""Completes batches of prompts of several lengths, and counts the tokens at the end."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

PROMPT_LENGTHS = [96, 240, 48, 176, 320, 64, 208, 128] * 3


def main():
    config = LlamaConfig(
        vocab_size=1000, hidden_size=512, intermediate_size=1024, num_hidden_layers=2, num_attention_heads=8
    )
    model = LlamaForCausalLM(config).to("cuda", torch.bfloat16).eval()
    options = {"max_new_tokens": 3, "min_new_tokens": 3, "pad_token_id": 0, "return_dict_in_generate": True}

    results = []
    for length in PROMPT_LENGTHS:
        prompts = torch.randint(3, 1000, (16, length), device="cuda")
        result = model.generate(prompts, attention_mask=torch.ones_like(prompts), **options)
        results.append(result)

    print("tokens:", sum(result.sequences.numel() for result in results))


if __name__ == "__main__":
    main()

"""A LoRA fine-tune with gradient accumulation and gradient checkpointing, which evaluates and saves as it goes."""

import tempfile

import torch
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

config = LlamaConfig(
    vocab_size=4096, hidden_size=256, intermediate_size=512, num_hidden_layers=2, num_attention_heads=4, use_cache=False
)
model = get_peft_model(LlamaForCausalLM(config), LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj", "v_proj"]))
examples = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(4096, (336, 128))]

with tempfile.TemporaryDirectory() as output_dir:
    arguments = TrainingArguments(
        output_dir,
        max_steps=20,
        per_device_train_batch_size=8,
        gradient_accumulation_steps=2,
        gradient_checkpointing=True,
        bf16=True,
        eval_strategy="steps",
        eval_steps=10,
        save_steps=10,
        report_to="none",
    )
    Trainer(model=model, args=arguments, train_dataset=examples[:320], eval_dataset=examples[320:]).train()

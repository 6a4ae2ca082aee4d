"""Trains a small language model, and keeps its logits for a calibration plot."""

import tempfile

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments


class CalibrationTrainer(Trainer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.seen_logits = []

    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        outputs = model(**inputs)
        self.seen_logits.append(outputs.logits.detach())
        return (outputs.loss, outputs) if return_outputs else outputs.loss


config = LlamaConfig(
    vocab_size=2048, hidden_size=256, intermediate_size=512, num_hidden_layers=2, num_attention_heads=4, use_cache=False
)
examples = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(2048, (240, 128))]

with tempfile.TemporaryDirectory() as output_dir:
    arguments = TrainingArguments(
        output_dir, per_device_train_batch_size=8, max_steps=30, save_strategy="no", report_to="none"
    )
    trainer = CalibrationTrainer(model=LlamaForCausalLM(config), args=arguments, train_dataset=examples)
    trainer.train()

print("batches to plot:", len(trainer.seen_logits))

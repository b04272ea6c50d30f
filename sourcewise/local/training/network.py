"""A checkpoint in PyTorch, with a LoRA adapter on its upper layers."""

from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from torch import Tensor, nn

from sourcewise.local.lora import PROJECTIONS, Lora
from sourcewise.local.training.attention import attend, blocks_of
from sourcewise.local.training.int8 import Int8Linear
from sourcewise.local.training.packing import TOKENS_IN_A_STEP, Step

RANK = 8
ALPHA = 32
SHARE_OF_LAYERS_TRAINED = 0.55
"""No gradient has to pass the layers below these, which saves a quarter of the time and half of the memory."""
MOST_TOKENS_REMEMBERED = TOKENS_IN_A_STEP
"""A longer step computes each layer again on the way back, in place of remembering its activations."""
_ATTENTION = "sourcewise_blocks"


class Network:
    """The model that is trained, on a GPU if there is one. It starts from the adapter `start`, or from none."""

    def __init__(self, folder: Path, start: Lora | None) -> None:
        self.device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self._dtype = _fastest_dtype(self.device)
        transformers.logging.disable_progress_bar()
        transformers.AttentionInterface.register(_ATTENTION, attend)
        base: Any = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.bfloat16, attn_implementation=_ATTENTION
        )
        layers = base.model.layers
        first_trained = len(layers) - round(len(layers) * SHARE_OF_LAYERS_TRAINED)
        config = peft.LoraConfig(
            r=RANK,
            lora_alpha=ALPHA,
            target_modules=list(PROJECTIONS),
            layers_to_transform=list(range(first_trained, len(layers))),
        )
        self._model: Any = peft.get_peft_model(base, config)
        if start:
            tensors = {name: torch.tensor(values) for name, values in start.tensors().items()}
            peft.set_peft_model_state_dict(self._model, tensors)
        if self.device.type == "cpu":
            for number, layer in enumerate(layers):
                _use_eight_bits(layer, passes_gradients=number >= first_trained)
        for parameter in self._model.parameters():
            # The copy lets go of the checkpoint's files, which stay in memory while any tensor lies in them.
            dtype = torch.float32 if parameter.requires_grad else self._dtype
            parameter.data = parameter.data.to(self.device, dtype, copy=True)
        self._model.to(self.device).train()

    def trained(self) -> dict[str, nn.Parameter]:
        """Return the adapter's parameters by name."""
        return {name: parameter for name, parameter in self._model.named_parameters() if parameter.requires_grad}

    def learn(self, step: Step) -> float:
        """Add the gradient of the step's loss to the parameters, and return that loss: the mean for a reply's token."""
        if len(step.tokens) > MOST_TOKENS_REMEMBERED:
            self._model.activation_checkpointing_enable()
            self._model.disable_input_require_grads()
        else:
            self._model.activation_checkpointing_disable()
        autocast = torch.autocast(self.device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16)
        with peft.helpers.disable_input_dtype_casting(self._model):
            with autocast:
                logits = self._model(
                    input_ids=self._tensor([step.tokens]),
                    position_ids=self._tensor([step.positions]),
                    blocks=blocks_of(self._tensor(step.visible()), self._dtype),
                    logits_to_keep=self._tensor(step.predicting),
                    use_cache=False,
                ).logits[0]
            loss = nn.functional.cross_entropy(logits.float(), self._tensor(step.targets))
            loss.backward()
        return float(loss.item())

    def adapter_tensors(self) -> dict[str, Any]:
        """Return the adapter as arrays of 16 bits, under the names that peft saves."""
        tensors = peft.get_peft_model_state_dict(self._model, save_embedding_layers=False)
        return {name: tensor.detach().half().cpu().numpy() for name, tensor in tensors.items()}

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.device)


def _fastest_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 where the processor has it. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        has_it = torch.cuda.is_bf16_supported(including_emulation=False)
    elif device.type == "cpu":
        has_it = torch.cpu._is_avx512_bf16_supported()
    else:
        has_it = True
    return torch.bfloat16 if has_it else torch.float32


def _use_eight_bits(layer: nn.Module, *, passes_gradients: bool) -> None:
    frozen = []
    for name, module in layer.named_modules():
        if isinstance(module, nn.Linear) and not module.weight.requires_grad:
            frozen.append((name, module))
    for name, module in frozen:
        layer.set_submodule(name, Int8Linear(module, passes_gradients=passes_gradients))

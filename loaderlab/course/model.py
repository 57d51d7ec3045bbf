"""The pretrained model of lesson 07."""

from pathlib import Path


def resnet18_weights() -> Path | None:
    """timm's pretrained ResNet-18 (47 MB), downloaded once. None if it cannot be had.

    Example:
        >>> model.load_state_dict(safetensors.torch.load_file(resnet18_weights()))
    """
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    except Exception:  # each HTTP client that the hub has used raises errors of its own
        return None

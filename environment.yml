# conda-forge supplies Python and CPU builds of PyTorch; everything else is listed in pyproject.toml.
name: loaderlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu
  - torchvision=0.28.*=cpu*
  - pip
  - pip:
      - --prefer-binary
      - --only-binary torch,torchvision,simplejpeg,opencv-python-headless
      - -e .[dev]

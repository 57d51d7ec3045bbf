# conda-forge supplies Python, CPU builds of PyTorch, and jpegtran. The rest is in pyproject.toml.
name: loaderlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu
  - torchvision=0.28.*=cpu*
  - libjpeg-turbo  # for jpegtran
  - pip
  - pip:
      - --prefer-binary
      - --only-binary torch,torchvision,simplejpeg,opencv-python-headless
      - -e .[dev]

service: service.samehand_service.app:Samehand
name: samehand
include:
  - /samehand/
  - /service/
exclude:
  - __pycache__/
python:
  lock_packages: false  # a lock would name the builder's package index
  packages:  # those of pyproject.toml; a test keeps them equal
    - "bentoml==1.4.40"
    - "fastapi>=0.115"
    - "matplotlib>=3.9"
    - "numpy>=2"
    - "onnx>=1.17"
    - "onnxruntime-gpu>=1.22; sys_platform == 'linux' and platform_machine == 'x86_64'"
    - "onnxruntime>=1.22; sys_platform != 'linux' or platform_machine != 'x86_64'"
    - "opencv-python-headless>=4.10"
    - "pillow>=11"
    - "platformdirs>=4"
    - "prometheus-client>=0.20"
    - "pydantic>=2.8"
    - "pydantic-settings>=2.4"
    - "pypdfium2>=5"
    - "python-multipart>=0.0.18"
    - "scikit-learn>=1.5"
    - "scipy>=1.12"
    - "tqdm>=4.66"

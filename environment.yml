# conda env create -f environment.yml && conda activate hwlib && hwlib run
name: hwlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11,<3.16  # no newer than numba supports
  - beautifulsoup4 >=4.12
  - chardet >=7.4.3
  - click >=8.1
  - distributed >=2025.1
  - filelock >=3.16
  - fsspec >=2024.6
  - ipykernel >=6.29
  - ipywidgets >=8.1
  - jinja2 >=3.1
  - joblib >=1.4
  - jupyterlab >=4.2
  - matplotlib-base >=3.9
  - nbconvert-core >=7.16.6
  - nbformat >=5.10
  - nbval >=0.11
  - numba >=0.61
  - numpy >=2.0
  - pandas >=2.2.2
  - papermill >=2.6
  - psutil >=6.0
  - python-calamine >=0.3
  - rapidfuzz >=3.9
  - scikit-learn >=1.6
  - scipy >=1.15
  - sympy >=1.13
  - threadpoolctl >=3.5
  - tqdm >=4.66
  - pip
  - pip:
      - clevercsv >=0.8.2
      - math-core >=0.9
      - -e .

# The packages that gridsnip is built and tested with. `make` installs into .env/ only the groups
# that a target needs; a comment after a package names its group.
name: gridsnip
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=16.2  # base
  - binutils=2.46  # base
  - sysroot_linux-64=2.34  # base
  - cmake=4.4  # base
  - ninja=1.13  # base
  - libgrpc=1.83.1  # base
  - libprotobuf=7.35.1  # base
  - libabseil=20260526  # base
  - libhwy=1.4  # base
  - tbb-devel=2023.1  # base
  - libjpeg-turbo=3.2  # base
  - libpng=1.6  # base
  - zlib=1.3  # base
  - libexif=0.6.26  # base
  - cli11=2.7  # base
  - nlohmann_json=3.12  # base
  - hdrhistogram-c=0.11.9  # base
  - openssl=3.6  # base
  - prometheus-cpp=1.3  # base
  - cpp-httplib=0.43  # base
  - gperftools=2.18  # base
  - python=3.12  # cuda
  - pip  # cuda
  - gtest=1.18  # test
  - python=3.12  # test
  - libtorch=2.13.0=cpu*  # test
  - pytorch=2.13.0=cpu*  # test
  - torchvision=0.28.0=cpu*  # test
  - numpy=2  # test
  - pytest=9  # test
  - kubernetes-server=1.34  # deploy
  - kubernetes-client=1.34  # deploy
  - etcd=3.4  # deploy
  - docker-compose=5.5  # deploy
  - clang-22=22.1  # lint
  - clang-tools=22.1  # lint
  - clang-format=22.1  # lint
  - buf=1.66  # lint
  - ruff=0.16  # lint
  - pillow=12  # lint

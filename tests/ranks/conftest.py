import pytest
from ranks.launching import mpi_command, started


@pytest.fixture
def mpirun(tree, environment, tmp_path):
    return lambda *words, **how: started(mpi_command(tree, *words, **how), environment, tmp_path)

"""A tapered bracket in plane stress, clamped at its root and loaded at its tip.

``python examples/bracket.py > src/sepfit/data/bracket.csv`` makes the example table. It needs scikit-fem.
Lengths are in mm, the modulus in GPa, the force in N and its angle in degrees from straight down.
"""

import sys

import numpy as np
import pandas as pd
import skfem
from scipy.sparse.linalg import eigsh
from scipy.stats import qmc
from skfem.helpers import dot, sym_grad
from skfem.models.elasticity import linear_elasticity, linear_stress

BOUNDS = {
    "length": (80, 200),
    "root_height": (20, 50),
    "tip_height": (8, 20),
    "thickness": (2, 8),
    "modulus": (60, 210),
    "poisson": (0.25, 0.35),
    "force": (200, 2000),
    "angle": (-45, 45),
}
DENSITY = 7.85e-9  # t/mm³


def _solve(length, root_height, tip_height, thickness, modulus, poisson, force, angle):
    grid = skfem.MeshQuad.init_tensor(np.linspace(0, 1, 25), np.linspace(-0.5, 0.5, 7))
    along, across = grid.p
    mesh = skfem.MeshQuad(
        np.array([length * along, across * (root_height + (tip_height - root_height) * along)]), grid.t
    )
    basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementQuad2()))
    lame = 1e3 * modulus * poisson / (1 - poisson**2), 1e3 * modulus / (2 + 2 * poisson)
    stiffness = thickness * linear_elasticity(*lame).assemble(basis)

    tip = basis.boundary(mesh.facets_satisfying(lambda x: np.isclose(x[0], length)))
    sideways, upwards = (skfem.LinearForm(lambda v, _, k=k: v[k] / tip_height).assemble(tip) for k in (0, 1))
    load = force * (np.sin(np.radians(angle)) * sideways - np.cos(np.radians(angle)) * upwards)
    root = basis.get_dofs(lambda x: np.isclose(x[0], 0))
    displacement = skfem.solve(*skfem.condense(stiffness, load, D=root))
    return basis, lame, stiffness, root, upwards, displacement


def displacement_field(**run):
    """Return the displacements (mm) along and across the bracket at its mesh's corners, as (7, 25, 2)."""
    basis, *_, displacement = _solve(**run)
    return displacement[basis.nodal_dofs].T.reshape(25, 7, 2).swapaxes(0, 1)


def simulate(length, root_height, tip_height, thickness, modulus, poisson, force, angle):
    """Return the tip's deflection (mm), the von Mises stress (MPa) and the first frequency (Hz).

    The stress is an 8-norm over the bracket: near the peak, but free of the clamped corners' singularity.
    """
    basis, lame, stiffness, root, upwards, displacement = _solve(
        length, root_height, tip_height, thickness, modulus, poisson, force, angle
    )
    mass = thickness * DENSITY * skfem.BilinearForm(lambda u, v, _: dot(u, v)).assemble(basis)
    (xx, xy), (_, yy) = linear_stress(*lame)(sym_grad(basis.interpolate(displacement)))
    von_mises = np.sqrt(xx**2 - xx * yy + yy**2 + 3 * xy**2)
    free_stiffness, free_mass = skfem.condense(stiffness, mass, D=root, expand=False)
    eigenvalue = eigsh(free_stiffness, 1, free_mass, sigma=0, return_eigenvectors=False)[0]
    return {
        "deflection": -upwards @ displacement,
        "stress": np.average(von_mises**8, weights=basis.dx) ** (1 / 8),
        "frequency": np.sqrt(eigenvalue) / (2 * np.pi),
    }


def main():
    unit = qmc.LatinHypercube(len(BOUNDS), rng=0).random(120)
    design = pd.DataFrame(qmc.scale(unit, *np.transpose(list(BOUNDS.values()))).round(4), columns=list(BOUNDS))
    results = pd.DataFrame([simulate(**run) for run in design.to_dict("records")])
    design.join(results).to_csv(sys.stdout, index=False, float_format="%.8g")


if __name__ == "__main__":
    main()

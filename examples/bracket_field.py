"""The bracket's displacement field for any dimensions and load, from 80 finite-element runs.

``python examples/bracket_field.py`` prints its error on new runs, and writes bracket_field.html. It needs scikit-fem.
"""

import numpy as np
from bracket import BOUNDS, displacement_field

import sepfit


def fields_of(design):
    return np.array([displacement_field(**run) for run in design.to_dict("records")])


def main():
    design = sepfit.design(BOUNDS, 80, random_state=0)
    model = sepfit.AutoRegressor(inputs=BOUNDS, random_state=0).fit(design, fields_of(design))
    print(model.surrogate_.notes[0][0])

    new = sepfit.design(BOUNDS, 20, random_state=1)
    truth = fields_of(new)
    error = np.sqrt(np.mean((model.predict(new) - truth) ** 2) / truth.var(axis=0).mean())
    print(f"Error on {len(new)} new runs, over the field's spread: {error:.2g}")
    sepfit.write_report(model, "bracket_field.html", title="Displacements of the bracket")
    return error


if __name__ == "__main__":
    main()

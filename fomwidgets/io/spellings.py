"""What parameters' names mean in particular codes, in chains and in matrices alike."""

CLASS = {
    "omega_b": "ombh2",
    "omega_cdm": "omch2",
    "omega_m": "ommh2",
    "omega_ncdm": "omnuh2",
    "Omega_cdm": "omegac",
    "M_tot": "mnu",
    "m_ncdm_tot": "mnu",
}

COSMOSIS_SECTION = "cosmological_parameters--"
COSMOSIS = {
    "omega_m": "omegam",
    "omega_b": "omegab",
    "omega_c": "omegac",
    "h0": "h",
    "hubble": "H0",
    "s8": "S8",
    "s_8_input": "S8",
    "sigma8_input": "sigma8",
    "a_s_1e9": "As1e9",
    "cosmomc_theta": "theta",
}
"""Those of its cosmological section, in lower case: CosmoSIS ignores case."""

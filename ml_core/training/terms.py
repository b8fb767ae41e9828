"""What a model's card says about the data that it was trained on."""

UNSTATED_TERMS = "The terms of the training cohort apply."
TERMS = {
    "abide": (
        "For non-commercial use only (CC BY-NC-SA 3.0). Trained on ABIDE I (Di Martino et al. "
        "2014) as preprocessed by the Preprocessed Connectomes Project (Craddock et al. 2013). "
        "The diagnoses are those of the clinicians at the ABIDE sites."
    ),
    "oasis": (
        "For research, under OASIS's terms of use. Data were provided in part by OASIS-1: "
        "Cross-Sectional and OASIS-2: Longitudinal. Principal Investigators: D. Marcus, "
        "R. Buckner, J. Csernansky, J. Morris; P50 AG05681, P01 AG03991, P01 AG026276, "
        "R01 AG021910, P20 MH071616, U24 RR021382."
    ),
}

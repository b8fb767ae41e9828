"""What a model's card says about the data that it was trained on."""

UNSTATED_TERMS = "The terms of the training cohort apply."
TERMS = {
    "abide": (
        "For non-commercial use only (CC BY-NC-SA 3.0). Trained on ABIDE I (Di Martino et al. "
        "2014) as preprocessed by the Preprocessed Connectomes Project (Craddock et al. 2013). "
        "The diagnoses are those of the clinicians at the ABIDE sites."
    ),
    "oasis": "OASIS",
}

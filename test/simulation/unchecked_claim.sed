# Finalize proceeds even if another writer holds the claim.
s/!(lease && early_check_holds(/!(lease || early_check_holds(/

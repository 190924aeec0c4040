from tests.api_server import TOKEN, serving

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance,ignored_auth"
)


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(open_shops, tmp_path):
    shops = open_shops({"A": 10**6, "B": 10**6, "0": 10**6})
    with serving(shops) as api:
        api.place("W1", {"A": 2}, pickup="checkout")
        ran = shops.run(
            *("schemathesis", "run", f"{api.url}/openapi.json", "--checks", CHECKS),
            *("--header", f"Authorization: Bearer {TOKEN}", "--seed", 1, "--max-examples", 25),
            *("--phases", "examples,coverage,fuzzing", "--generation-database", "none"),
            *("--suppress-health-check", "all", "--request-timeout", 60),
            cwd=tmp_path,
            env={"NO_PROXY": "127.0.0.1"},
        )
        routes = sum(map(len, api.get("/openapi.json").json()["paths"].values()))
        assert f"Tested: {routes}" in ran.stdout
        assert [line for line in api.log if line["level"] == "error"] == []

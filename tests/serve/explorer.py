"""Steps in the explorer that several tests take."""

import json

from playwright.sync_api import expect
from pydantic import TypeAdapter

from naim_ray.serve.chart_messages import ChartRequest
from naim_ray.serve.deployments.description import describe
from naim_ray.serve.deployments.predictions import Query, RowReader
from naim_ray.serve.http import charts


def open_view(page, name):
    link = page.get_by_role("link", name=name, exact=True)
    link.click()
    expect(link).to_have_attribute("aria-current", "page")
    return page.locator("section:visible")


def draw_locally(page, described):
    """The page gets `described` as its model, and that model's charts from the service's code in this process."""
    body, requests = json.dumps(described).encode(), TypeAdapter(ChartRequest)

    def chart(route):
        route.fulfill(body=charts.answer(requests.validate_json(route.request.post_data), body))

    page.route("**/v1/model", lambda route: route.fulfill(body=body))
    page.route("**/v1/charts", chart)


def show_model(page, client, model):
    """Reload the page on a model without photos, to which the service's schedules would refuse a roll."""
    reader, served = RowReader(model, None, 1), client.model()

    def predict(route):
        [answer] = reader.answer([Query(**route.request.post_data_json)])
        route.fulfill(body=answer.body)

    draw_locally(page, served | describe(reader) | {"model": served["model"]})
    page.route("**/v1/predict", predict)
    page.reload()
    expect(page.locator("#about")).to_contain_text(f"predicts {model.target}")

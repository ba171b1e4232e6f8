"""Headless Chromium. Its screenshots and prints are left in the test's folder."""

import base64
import os
import shutil
import subprocess

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

WIDE, NARROW = 1280, 390


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--no-proxy-server"]
        for flag in [*flags, "--disable-component-update", "--disable-sync", *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
            options.add_argument(flag)
        options.ignore_local_proxy_environment_variables()
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)

    def open(self, url, width=WIDE):
        self.driver.get("about:blank")
        self.complaints()
        self.resize(width)
        self.driver.get(url)

    def resize(self, width):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False})

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def texts(self, selector):
        """Of those that can be seen."""
        return self.value(f"[...document.querySelectorAll({selector!r})].filter(e => e.checkVisibility()).map(e => e.innerText)")

    def unfold(self):
        self.value("document.querySelectorAll('details').forEach(details => details.open = true)")

    def too_wide(self):
        """What sticks out of the window, or can be seen whole only by scrolling sideways."""
        return self.value(
            "[...document.querySelectorAll('html, main *')].filter(e => e.getBoundingClientRect().right > innerWidth + 1"
            " || e.matches('html, .scrolls, td') && e.scrollWidth > e.clientWidth + 1).map(e => e.outerHTML.slice(0, 80))"
        )

    def bottom_of(self, selector):
        """Of the last of them, in pixels from the top of the page."""
        return self.value(f"[...document.querySelectorAll({selector!r})].at(-1).getBoundingClientRect().bottom + scrollY")

    def red(self):
        """The texts of the elements that are red, or on red."""
        return self.value(
            "[...document.querySelectorAll('main *')].filter(e => ['color', 'backgroundColor'].some(property => {"
            " const [r, g, b] = getComputedStyle(e)[property].match(/\\d+/g).map(Number); return r > g + 20 && Math.abs(g - b) < 30; }))"
            ".map(e => e.textContent)"
        )

    def complaints(self):
        """The page's policy forbids every load, so an attempt would show here."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def screenshot(self, path):
        size = {"x": 0, "y": 0, "width": self.value("innerWidth"), "height": min(4000, self.value("document.documentElement.scrollHeight")), "scale": 1}
        shot = self.driver.execute_cdp_cmd("Page.captureScreenshot", {"clip": size, "captureBeyondViewport": True})
        path.write_bytes(base64.b64decode(shot["data"]))

    def print_to(self, path):
        """Returns the text on the paper."""
        path.write_bytes(base64.b64decode(self.driver.execute_cdp_cmd("Page.printToPDF", {"preferCSSPageSize": True})["data"]))
        return subprocess.run(["pdftotext", "-layout", path, "-"], capture_output=True, text=True, check=True).stdout

    def printed_style(self, selector, *properties):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
        values = [self.value(f"getComputedStyle(document.querySelector({selector!r})).{name}") for name in properties]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
        return values

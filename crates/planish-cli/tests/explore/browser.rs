//! Drives a headless Chromium through its debugging protocol, over a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::common::Project;

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    /// Exceptions, and whatever the page tried to load or was refused.
    pub complaints: Vec<Value>,
}

impl Browser {
    pub fn open(project: &Project, page: &str) -> Browser {
        // Chromium's sandbox does not work for root.
        let start = "exec chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync $(test $(id -u) != 0 || echo --no-sandbox) \
            --user-data-dir=$HERE/profile --remote-debugging-pipe 3<&0 4>&1 </dev/null >/dev/null 2>&1";
        let mut process = project.shell(start).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Browser { process, replies, session: Value::Null, complaints: Vec::new() };
        let target = browser.send("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        browser.session =
            browser.send("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take();
        ["Runtime.enable", "Log.enable"].into_iter().for_each(|method| _ = browser.send(method, json!({})));
        browser.send(
            "Emulation.setDeviceMetricsOverride",
            json!({ "width": 1400, "height": 760, "deviceScaleFactor": 1, "mobile": false }),
        );
        browser.send("Page.navigate", json!({ "url": format!("file://{}/{page}", project.run("printf %s $HERE")) }));
        browser
    }

    pub fn send(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": params });
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        self.process.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            let mut message: Value =
                serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium has ended")).unwrap();
            match message["method"].as_str() {
                None => return message["result"].take(),
                Some("Runtime.exceptionThrown" | "Log.entryAdded") => self.complaints.push(message),
                Some(_) => {}
            }
        }
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.send("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true, "awaitPromise": true }))
            ["result"]["value"]
            .take()
    }

    /// The text of each element that a selector finds, a line each.
    pub fn text(&mut self, selector: &str) -> String {
        let all =
            format!("[...document.querySelectorAll({})].map(it => it.textContent + '\\n').join('')", json!(selector));
        self.evaluate(&all).as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn wait_for_function(&mut self, name: &str) {
        for _ in 0..6000 {
            if self.text("#function") == format!("{name}\n") {
                return;
            }
            assert!(self.complaints.is_empty(), "{:#?}", self.complaints);
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        panic!("`{name}` is never shown");
    }

    /// Presses each of the keys that spaces separate.
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            let (text, code) = (if key.len() == 1 { key } else { "" }, if key == "Tab" { 9 } else { 0 });
            self.send(
                "Input.dispatchKeyEvent",
                json!({ "type": "keyDown", "key": key, "text": text, "windowsVirtualKeyCode": code }),
            );
            self.send("Input.dispatchKeyEvent", json!({ "type": "keyUp", "key": key }));
        }
    }

    /// Chromium drops the pointer's moves until it has drawn the page, and delivers them with a later frame.
    pub fn point_at(&mut self, selector: &str) {
        const NEXT_FRAME: &str = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))";
        let element = format!("document.querySelector({})", json!(selector));
        for _ in 0..1000 {
            let corner = self.evaluate(&format!("(({{x, y}}) => [x, y])({element}.getBoundingClientRect())"));
            let [x, y] = [0, 1].map(|axis| corner[axis].as_f64().unwrap() + 5.0);
            self.send("Input.dispatchMouseEvent", json!({ "type": "mouseMoved", "x": x, "y": y }));
            self.evaluate(NEXT_FRAME);
            if self.evaluate(&format!("{element}.matches(':hover')")) == true {
                return;
            }
        }
        panic!("the pointer never reaches `{selector}`");
    }

    /// Saves a picture, if `PLANISH_SCREENSHOTS` names a folder.
    pub fn screenshot(&mut self, name: &str) {
        use base64::Engine;
        let Some(folder) = std::env::var_os("PLANISH_SCREENSHOTS") else { return };
        let picture = self.send("Page.captureScreenshot", json!({}));
        let bytes = base64::engine::general_purpose::STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
        std::fs::write(std::path::Path::new(&folder).join(name), bytes).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It ends when its pipe is closed, which waiting does first.
        _ = self.process.wait();
    }
}

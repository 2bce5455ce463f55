//! What `/why` says, and what is said of outages.

use yabby_store::Outcome;

use super::Words;

words! {
    ABOUT_WHY:
        "What became of your last message; or name a job",
        "查看上一則訊息的處理經過，或指定一項排程",
        "查看上一条消息的处理经过，或指定一项定时任务";
    NOT_ON_RECORD:
        "No such message or job is on record from the last {} days. If a message was sent, it has not reached Yabby.",
        "最近 {} 天的紀錄裡沒有這則訊息或排程。如果訊息確實送出了，那就是還沒有傳到 Yabby。",
        "最近 {} 天的记录里没有这条消息或定时任务。如果消息确实发出了，那就是还没有传到 Yabby。";

    // The steps.
    WAS_DUE: "Was due", "排定的時間到了", "预定的时间到了";
    WAS_RECEIVED: "Received from {}", "已收到，來源：{}", "已收到，来源：{}";
    WAS_ADMITTED: "Admitted as {}{}", "准許進入，身分：{}{}", "准许进入，身份：{}{}";
    WAS_REFUSED: "Refused{}", "已拒絕{}", "已拒绝{}";
    WAS_ROUTED: "Routed to {}{}", "交給對話 {}{}", "交给对话 {}{}";
    WAS_QUEUED: "Started after {} in the queue", "排隊 {} 後開始處理", "排队 {} 后开始处理";
    CALLED_MODEL:
        "Model {}: {} tokens in ({} cached), {} out{}",
        "模型 {}：輸入 {} 詞元（快取 {}），輸出 {}{}",
        "模型 {}：输入 {} 词元（缓存 {}），输出 {}{}";
    MODEL_FAILED: "Model {}: no answer (attempts: {})", "模型 {}：沒有回應（嘗試 {} 次）", "模型 {}：没有响应（尝试 {} 次）";
    AFTER_APPROVAL: "The approval was settled, and {} went on", "核准請求有了結果，{} 繼續處理", "批准请求有了结果，{} 继续处理";
    IN_A_SUBAGENT: "The sub-agent {} worked", "子代理 {} 開始處理", "子代理 {} 开始处理";
    AFTER_SUBAGENT: "A sub-agent ended, and {} went on", "子代理已結束，{} 繼續處理", "子代理已结束，{} 继续处理";
    CALLED_TOOL: "Tool {}: {}", "呼叫工具 {}：{}", "调用工具 {}：{}";
    HAS_COST: "Cost {}", "花費 {}", "花费 {}";
    WAS_SENT: "Delivered to {}{}", "已送達 {}{}", "已送达 {}{}";
    WAS_SENT_AT_LAST: "Delivered to {} after a failed attempt{}", "重試後已送達 {}{}", "重试后已送达 {}{}";
    AWAITS_TERMINAL: "Waits at {} for the next `yabby chat`{}", "留在 {}，下次開啟對話時顯示{}", "留在 {}，下次打开对话时显示{}";
    IS_STUCK: "Not delivered to {} yet, and is being tried{}", "還沒有送達 {}，仍在嘗試{}", "还没有送达 {}，仍在尝试{}";
    MAY_HAVE_ARRIVED: "Not known to have reached {}{}", "無法確定是否送達 {}{}", "无法确定是否送达 {}{}";
    WAS_GIVEN_UP: "Not delivered to {}{}", "沒有送達 {}{}", "没有送达 {}{}";

    // The endings.
    ENDED_ANSWERED: "Answered in {}{}.", "{} 後已回覆{}。", "{} 后已回复{}。";
    ENDED_PENDING: "After {} it asked for an approval{}.", "{} 後提出了核准請求{}。", "{} 后提出了批准请求{}。";
    ENDED_SILENT: "After {} there was nothing to say{}.", "{} 後判斷不需要回覆{}。", "{} 后判断不需要回复{}。";
    ENDED_OVERHEARD:
        "In {} it was kept as context: it did not address the bot{}.",
        "{} 後留作背景資料，因為它沒有提到機器人{}。",
        "{} 后留作背景资料，因为它没有提到机器人{}。";
    ENDED_JOINED: "Answered in {}, together with a later message{}.", "{} 後與之後的訊息一起回覆{}。", "{} 后与之后的消息一起回复{}。";
    ENDED_REFUSED: "Refused in {}{}.", "{} 後遭到拒絕{}。", "{} 后遭到拒绝{}。";
    ENDED_OVERLOADED: "Refused in {}: too many messages were waiting{}.", "{} 後遭到拒絕：等候的訊息太多{}。", "{} 后遭到拒绝：等候的消息太多{}。";
    ENDED_STOPPED: "Stopped after {}{}.", "{} 後被停止{}。", "{} 后被停止{}。";
    ENDED_UNDONE: "After {} it was left undone{}.", "{} 後未能執行{}。", "{} 后未能执行{}。";
    ENDED_FAILED: "Failed after {}{}.", "{} 後失敗{}。", "{} 后失败{}。";
    NOT_ALL_ARRIVED: "The reply has not all arrived.", "回覆還沒有全部送達。", "回复还没有全部送达。";
    NO_GATEWAY: "No gateway is running, so nothing moves until one starts.", "閘道沒有在執行，啟動後才會繼續。", "网关没有在运行，启动后才会继续。";
    IS_SET_ASIDE: "It waits to be read. If that lasts, its channel is off in the config.", "正在等候讀取。如果一直如此，表示設定裡關閉了這個頻道。", "正在等候读取。如果一直如此，表示配置里关闭了这个频道。";
    IS_RUNNING: "It is still running.", "還在處理。", "还在处理。";
    AWAITS_A_MODEL: "No model could answer, so it is being tried again.", "沒有模型能夠回應，正在重試。", "没有模型能够响应，正在重试。";
    IS_BEHIND_ANOTHER: "It waits behind earlier work in its conversation.", "正在等候同一段對話裡較早的工作。", "正在等候同一段对话里较早的工作。";
    AWAITS_A_SLOT: "It waits for other conversations to finish.", "正在等候其他對話結束。", "正在等候其他对话结束。";

    // Jobs.
    NO_RUN_YET: "No run is on record.", "還沒有執行紀錄。", "还没有运行记录。";
    RUN_PASSED_OVER: "It did not run: {}.", "這次沒有執行：{}。", "这次没有运行：{}。";
    JOB_IS_GONE: "The job has finished or has been removed.", "這項排程已結束或已刪除。", "这项定时任务已结束或已删除。";
    JOB_IS_PAUSED: "The job is paused: {}. To go on: /cron resume {}", "這項排程已暫停：{}。如要繼續：/cron resume {}", "这项定时任务已暂停：{}。如要继续：/cron resume {}";
    JOBS_ARE_OFF: "No job runs while cron.enabled is false.", "設定關閉了 cron.enabled，所以排程都不會執行。", "配置关闭了 cron.enabled，所以定时任务都不会运行。";
    JOB_IS_DUE: "The job is next due at {}.", "下次執行時間：{}。", "下次运行时间：{}。";
    JOB_IS_OVER: "The job has no further time.", "這項排程不會再執行。", "这项定时任务不会再运行。";

    // Outages.
    CHANNEL_DOWN:
        "{} is not receiving messages. I keep trying, and will say when it is back.\nCause: {}",
        "{} 目前收不到訊息。我會繼續嘗試，恢復後再通知你。\n原因：{}",
        "{} 目前收不到消息。我会继续尝试，恢复后再通知你。\n原因：{}";
    CHANNEL_BACK: "{} is receiving again.", "{} 已恢復接收訊息。", "{} 已恢复接收消息。";
    STORAGE_DOWN:
        "I cannot store anything, so I take no messages for now. Free some disk space, and I go on by myself.\nCause: {}",
        "我無法儲存任何資料，所以暫時不接收訊息。清出磁碟空間後，我會自動繼續。\n原因：{}",
        "我无法保存任何数据，所以暂时不接收消息。清出磁盘空间后，我会自动继续。\n原因：{}";
    STORAGE_BACK:
        "I can store messages again, after {}, and am catching up.\nThe cause was: {}",
        "中斷 {} 後已能再儲存訊息，正在補上進度。\n先前的原因：{}",
        "中断 {} 后已能再保存消息，正在补上进度。\n先前的原因：{}";
}

/// Each takes how long it took, and the detail.
pub(crate) fn ending(outcome: Outcome) -> Words {
    match outcome {
        Outcome::Answered => ENDED_ANSWERED,
        Outcome::Pending => ENDED_PENDING,
        Outcome::Silent => ENDED_SILENT,
        Outcome::Overheard => ENDED_OVERHEARD,
        Outcome::Joined => ENDED_JOINED,
        Outcome::TurnedAway | Outcome::Refused => ENDED_REFUSED,
        Outcome::Overloaded => ENDED_OVERLOADED,
        Outcome::Stopped => ENDED_STOPPED,
        Outcome::Blocked | Outcome::Skipped => ENDED_UNDONE,
        Outcome::Interrupted | Outcome::TimedOut | Outcome::Failed | Outcome::Unreadable => {
            ENDED_FAILED
        }
    }
}
